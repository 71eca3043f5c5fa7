"""Compare max-min and noise-set initialization on five draws of 1,000 Spambase rows.

Run as `python -m benchmarks.papers.seedings DATA_DIRECTORY`.
"""

import sys
from pathlib import Path

from benchmarks.tables import print_header, print_row
from generators.papers import evaluate_spambase_init


def main(data_directory: Path) -> None:
    print_header("`init`", "rows in the smaller cluster", "matched accuracy")
    for init in ("max-min", "noise-set"):
        sizes, accuracies = evaluate_spambase_init(data_directory, init)
        accuracy_range = f"{min(accuracies):.2f} to {max(accuracies):.2f}"
        print_row(f'`"{init}"`', f"{min(sizes)} to {max(sizes)}", accuracy_range)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
