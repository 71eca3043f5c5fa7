"""The automatic fit: count the groups, and elect a method for that count."""

from dataclasses import replace

import numpy as np

from daskclust.algorithms.rows import normalize_weights
from daskclust.core.method import Resources
from daskclust.core.model import Array, Fit, Sample
from daskclust.methods.auto import AutoOptions
from daskclust.methods.auto.candidates import Candidate, build_candidate_fit, make_candidates
from daskclust.methods.auto.judge import elect, likeness
from daskclust.methods.auto.view import View

# In units of `likeness` to the groups found. A candidate further behind the best has no vote.
_NEARLY_AS_LIKE = 0.1
_WELL_MATCHED = 0.8
_SMALL_GROUP = 25  # sample rows


def fit(sample: Sample, options: AutoOptions, resources: Resources) -> Fit:
    view, count = View(normalize_weights(sample), options, resources), options.n_clusters
    if count == 1 or len(sample) == 1:
        return _fit_one_cluster(view, "There can be only one cluster.")
    if count is None and view.groups.n_groups == 1:
        return _fit_one_cluster(view, "The sample shows no valley and no distinct groups.")
    candidates, match = _match_given_count(view, count) if count else _match_found_groups(view)
    count = candidates[0].settings["n_clusters"]
    eligible = match >= match.max() - _NEARLY_AS_LIKE
    winner, scores = elect(view.graph, candidates, eligible)
    finding = f"For {count} clusters,"
    if options.n_clusters is None:
        finding = f"The sample shows {count} {view.groups.kind}, and"
    label = candidates[winner].label
    reason = f"{finding} '{label}' agrees best with the fits that part the fewest neighbours."
    return _explain_choice(view, candidates, scores, winner, reason)


def _match_given_count(view: View, count: int) -> tuple[list[Candidate], Array]:
    """Candidates for a given count. If the sample shows as many groups, they should match them."""
    candidates = make_candidates(view, count)
    if view.groups.n_groups == count and (match := _match(view, candidates)).max() >= _WELL_MATCHED:
        return candidates, match
    return candidates, np.ones(len(candidates))


def _match_found_groups(view: View) -> tuple[list[Candidate], Array]:
    """Candidates for the groups found. Small groups go if no candidate can follow them."""
    sizes, trials = np.bincount(view.groups.labels), []
    for count in sorted({len(sizes), max(int((sizes >= _SMALL_GROUP).sum()), 2)}, reverse=True):
        candidates = make_candidates(view, count)
        trials.append((candidates, match := _match(view, candidates)))
        if match.max() >= _WELL_MATCHED:
            break
    return max(trials, key=lambda trial: trial[1].max())


def _match(view: View, candidates: list[Candidate]) -> Array:
    return np.array([likeness(view.groups.labels, each.labels) for each in candidates])


def _fit_one_cluster(view: View, reason: str) -> Fit:
    settings = {"n_clusters": 1}
    result = view.fit_method("kmeans", settings)
    candidate = Candidate("kmeans", settings, "one cluster", np.empty(0), result)
    return _explain_choice(view, [candidate], np.ones(1), 0, reason)


def _explain_choice(
    view: View, candidates: list[Candidate], scores: Array, winner: int, reason: str
) -> Fit:
    """Return the fit of `candidates[winner]`, with the choice and every score in its `info`."""
    chosen = candidates[winner]
    result, options = (
        build_candidate_fit(view, chosen),
        view.get_options(chosen.method, chosen.settings),
    )
    choice = {"method": chosen.method, "options": options, "reason": reason}
    rows = [
        {"method": x.method, "label": x.label, "scale": view.options.scale}
        | {"n_clusters": x.settings["n_clusters"], "score": round(score, 4), "chosen": x is chosen}
        for x, score in zip(candidates, scores.tolist(), strict=True)
    ]
    info = {**result.info, "scale": view.options.scale, "choice": choice, "candidates": rows}
    return replace(result, info=info)
