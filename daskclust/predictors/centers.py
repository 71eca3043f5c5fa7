"""Label a row by its nearest centre."""

from daskclust.core.model import Array, Fit
from daskclust.core.protocols import Predictor
from daskclust.neighbors.index import build_margin_index


class CenterPredictor(Predictor):
    def __init__(self, fit: Fit) -> None:
        self._index = build_margin_index(fit.centers)

    def predict(self, rows: Array) -> tuple[Array, Array]:
        return self._index.query(rows)
