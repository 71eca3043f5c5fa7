"""Format a job as the command that repeats it."""

import csv
import io
import shlex
from collections.abc import Mapping, Sequence
from typing import Any


def get_flag(name: str) -> str:
    """Return the command-line flag of the option `name`."""
    return {"random_state": "--seed", "n_clusters": "-k"}.get(name, "--" + name.replace("_", "-"))


def format_command(summary: Mapping[str, Any], outputs: Sequence[str]) -> str | None:
    """Return the command that repeats a `cluster` job, with any automatic choice spelled out.

    Return None if a value cannot be typed: a matrix, or text with a control character.
    """
    choice = summary["info"].get("choice", summary)
    if any(isinstance(value, list) for value in choice["options"].values()):
        return None
    path = summary["input"]
    arguments = ["daskclust", "cluster", f"./{path}" if path.startswith("-") else path, "OUTPUT"]
    arguments += ["--method", choice["method"]]
    for name, value in {**summary["selection"], **choice["options"]}.items():
        if isinstance(value, bool):
            arguments.append(get_flag(name if value else f"no_{name}"))
        elif isinstance(value, list) or (name == "feature_dim" and value is not None):
            names = value if isinstance(value, list) else [value]
            arguments += [get_flag(name), _join_names(list(map(str, names)))]
        elif value is not None:
            arguments += [
                get_flag(name),
                "tab" if (name, value) == ("delimiter", "\t") else str(value),
            ]
    arguments += [get_flag(name) for name in outputs if name != "labels"]
    return shlex.join(arguments) if all(map(str.isprintable, arguments)) else None


def _join_names(names: Sequence[str]) -> str:
    """Return the names as one CSV row, which is how `--columns` is parsed."""
    row = io.StringIO()
    is_padded = any(name != name.strip() for name in names)
    quoting: Any = csv.QUOTE_ALL if is_padded else csv.QUOTE_MINIMAL
    csv.writer(row, lineterminator="", quoting=quoting).writerow(names)
    return row.getvalue()
