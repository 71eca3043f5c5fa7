"""Find rare cell populations in a cytometry-like table, without giving their number.

    python examples/rare_cells.py DIRECTORY

The table is synthetic: half a million cells, raw intensities of ten markers, and eight
populations, of which the smallest has 100 cells. A uniform sample of 5,000 would hold one of them.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import daskclust as dc

MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD56", "CD14", "CD16", "HLA-DR", "CD123", "CD34"]
POPULATIONS = {  # the number of cells, and the markers that they express
    "CD4 T cells": (220_000, ["CD3", "CD4"]),
    "CD8 T cells": (120_000, ["CD3", "CD8"]),
    "monocytes": (80_000, ["CD14", "HLA-DR"]),
    "B cells": (45_000, ["CD19", "HLA-DR"]),
    "NK cells": (33_000, ["CD56", "CD16"]),
    "dendritic cells": (1_500, ["CD123", "HLA-DR", "CD4"]),
    "basophils": (400, ["CD123"]),
    "stem cells": (100, ["CD34", "HLA-DR"]),
}


def write_cells(path: Path) -> None:
    rng = np.random.default_rng(0)
    parts = []
    for name, (cell_count, expressed) in POPULATIONS.items():
        signal = np.isin(MARKERS, expressed) * rng.lognormal(5, 0.4, (cell_count, len(MARKERS)))
        values = (signal + rng.normal(1, 2, signal.shape)).astype(np.float32)
        parts.append(pd.DataFrame(values, columns=MARKERS).assign(population=name))
    cells = pd.concat(parts).sample(frac=1, random_state=0)
    cells.to_parquet(path, index=False, row_group_size=100_000)


def main(directory: Path) -> None:
    cells, result = directory / "cells.parquet", directory / "labelled_cells.parquet"
    if not cells.exists():
        directory.mkdir(parents=True, exist_ok=True)
        write_cells(cells)

    features = {"columns": MARKERS, "feature_transform": "arcsinh:5"}
    dc.cluster(cells, result, **features, report=directory / "cells.html", overwrite=True)

    # A table as output holds the columns that were not features, and `label`.
    labelled = pd.read_parquet(result)
    print(pd.crosstab(labelled["population"], labelled["label"]).to_string())
    found_count = dc.metrics.classes_found(labelled["population"].factorize()[0], labelled["label"])
    print(f"Found {found_count} of {len(POPULATIONS)} populations. cells.html has their markers.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
