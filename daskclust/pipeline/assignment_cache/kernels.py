"""Encode rows as the codes of a cache entry, and decode those as labels."""

import numpy as np

from daskclust.core.model import Array
from daskclust.numeric.jit import compile_kernel

STORED_WHOLE = 255
EMPTY = 254


@compile_kernel
def encode_rows(
    rows: Array,
    nearest: Array,
    squared: Array,
    margin: Array,
    anchors: Array,
    bounds: Array,
    codes: Array,
    sums: Array,
) -> None:
    """Give a row in a safe region its anchor's index, and add it to that anchor's sums.

    `bounds` holds each region's maximum squared distance and minimum margin. `sums`
    (anchors, d + 2) holds the rows minus their anchor, then their squared distance and their count.
    """
    columns = rows.shape[1]
    for row in range(len(rows)):
        anchor = np.uintp(max(nearest[row], 0))
        if nearest[row] < 0:  # labelling counts the columns that an incomplete row lacks
            codes[row] = EMPTY
            for column in range(columns):
                if np.isfinite(rows[row, column]):
                    codes[row] = STORED_WHOLE
        elif squared[row] > bounds[anchor, 0] or margin[row] < bounds[anchor, 1]:
            codes[row] = STORED_WHOLE
        else:
            codes[row] = anchor
            for column in range(columns):
                sums[anchor, column] += rows[row, column] - anchors[anchor, column]
            sums[anchor, columns] += squared[row]
            sums[anchor, columns + 1] += 1


@compile_kernel
def decode_labels(codes: Array, code_labels: Array, stored_labels: Array, labels: Array) -> None:
    stored_count = 0
    for row in range(len(codes)):
        if codes[row] == STORED_WHOLE:
            labels[row] = stored_labels[stored_count]
            stored_count += 1
        else:
            labels[row] = code_labels[codes[row]]
