"""Format and print Markdown tables."""

from collections.abc import Iterable, Sequence


def format_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def format_table(header: Sequence[str], *rows: Iterable[object]) -> str:
    return "\n".join([format_row(header), "|---" * len(header) + "|", *map(format_row, rows)])


def print_header(*column_names: str) -> None:
    print(f"\n{format_table(column_names)}", flush=True)


def print_row(*cells: object) -> None:
    print(format_row(cells), flush=True)
