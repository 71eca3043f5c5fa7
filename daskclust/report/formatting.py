"""Format names and numbers for display."""

import math

MISSING_TEXT = "–"


def truncate_name(name: str, length: int = 48) -> str:
    """Return `name` on one line. Elide the middle of a long one, since names differ at the end."""
    name = "".join(char if char.isprintable() else " " for char in name)
    half = length // 2
    return name if len(name) <= length else f"{name[: half - 1]}…{name[-half:]}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_percent(fraction: float) -> str:
    """Format `fraction` with enough digits that only 0 gives 0% and only 1 gives 100%."""
    margin = min(fraction, 1 - fraction)
    decimals = max(1, 1 - math.floor(math.log10(100 * margin))) if margin > 0 else 0
    return f"{fraction:.{decimals}%}"


def format_value(value: float, step: float) -> str:
    """Format `value` to the power of ten at or below `step`, however large the value is."""
    if not math.isfinite(value):
        return MISSING_TEXT
    exponent = math.floor(math.log10(step))
    if -7 < exponent < 7 and abs(value) < 1e15:
        text = f"{value:z,.{max(-exponent, 0)}f}"
    else:
        digits = math.floor(math.log10(abs(value) or step)) - exponent + 1
        text = f"{value:z.{min(max(digits, 1), 15)}g}"
    return text.replace("-", "−")


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
