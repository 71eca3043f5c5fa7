"""Scores of labels of any size.

Those that compare labels with true classes take the arguments of `contingency_table`, and read
both inputs once.
"""

from collections.abc import Callable
from typing import Any

from daskclust.algorithms import agreement
from daskclust.algorithms.contingency import Contingency
from daskclust.core.model import NOISE
from daskclust.metrics.counting import contingency_table
from daskclust.metrics.quality import (
    calinski_harabasz_score,
    davies_bouldin_score,
    quality_scores,
    silhouette_score,
)

__all__ = [
    "adjusted_rand_score",
    "all_scores",
    "calinski_harabasz_score",
    "class_f1",
    "classes_found",
    "contingency_table",
    "davies_bouldin_score",
    "matched_accuracy",
    "normalized_mutual_info_score",
    "quality_scores",
    "rand_score",
    "silhouette_score",
]


def _wrap[Result](name: str, formula: Callable[[Contingency], Result]) -> Callable[..., Result]:
    def score(truth: Any, labels: Any, *, unlabelled: Any = NOISE) -> Result:
        return formula(contingency_table(truth, labels, unlabelled=unlabelled))

    score.__name__ = score.__qualname__ = name  # pickle finds a function by this name
    score.__doc__ = formula.__doc__
    return score


adjusted_rand_score = _wrap("adjusted_rand_score", agreement.compute_adjusted_rand_index)
rand_score = _wrap("rand_score", agreement.compute_rand_index)
normalized_mutual_info_score = _wrap("normalized_mutual_info_score", agreement.compute_nmi)
matched_accuracy = _wrap("matched_accuracy", agreement.compute_matched_accuracy)
classes_found = _wrap("classes_found", agreement.count_found_classes)
class_f1 = _wrap("class_f1", agreement.compute_class_f1)
all_scores = _wrap("all_scores", agreement.compute_agreement)
