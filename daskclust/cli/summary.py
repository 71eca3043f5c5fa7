"""Format the summary of a finished job."""

from collections.abc import Mapping, Sequence
from typing import Any

_MAX_LISTED = 40


def describe_job(summary: Mapping[str, Any]) -> str:
    skipped, noise = summary["skipped_rows"], summary["noise_rows"]
    imputed = summary["imputed_rows"]
    causes = [f"{name} ({count:,})" for name, count in summary["skipped_by_column"].items()]
    lines = [
        ("rows", f"{summary['rows']:,}"),
        ("skipped", f"{skipped:,}" + (" with missing values (label -2)" if skipped else "")),
        ("lacking", _format_list(causes)),
        ("imputed", f"{imputed:,} incomplete rows" if imputed else ""),
        ("features", _format_list(summary["features"] or [])),
        *(("note", note) for note in summary["notes"]),
        ("prepared", "; ".join(summary["transforms"])),
        ("sample", f"{summary['sample_size']:,} rows"),
        ("method", summary["method"]),
    ]
    if choice := summary["info"].get("choice"):
        lines += [("chosen", f"{choice['method']}: {choice['reason']}")]
    if choice or summary["transforms"]:
        lines += [("repeat", summary["command"])]
    lines += [
        ("clusters", f"{summary['n_clusters']:,}"),
        ("sizes", _format_list([f"{size:,}" for size in summary["cluster_sizes"]], "  ")),
        ("noise", f"{noise:,} rows (label -1)" if noise else ""),
        ("inertia", f"{summary['inertia']:.6g}"),
        ("time", f"{summary['seconds']:.1f} s" + (", resumed" if summary["resumed"] else "")),
        ("result", summary["output"]),
    ]
    return "\n".join(f"{name:<9} {_escape_controls(text)}" for name, text in lines if text)


def _format_list(items: Sequence[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
    return separator.join([*items[:_MAX_LISTED], *more])


def _escape_controls(text: str) -> str:
    """Escape unprintable characters, since column names come from untrusted files."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
