"""Byte counts in messages."""


def format_bytes(byte_count: float) -> str:
    """Format a size in the decimal units that `--memory` takes."""
    for unit, size in (("TB", 1e12), ("GB", 1e9)):
        if byte_count >= size:
            return f"{byte_count / size:,.1f} {unit}"
    return f"{max(byte_count / 1e6, 1):.0f} MB"
