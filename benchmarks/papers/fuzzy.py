"""Compare fuzzy c-means with the NNE-FC paper, and m=2 with m="auto" in many columns.

Run as `python -m benchmarks.papers.fuzzy`. All data is generated.
"""

import warnings

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import daskclust as dc
from benchmarks.tables import print_header, print_row
from generators.papers import FUZZY_SETS


def print_paper_table() -> None:
    print_header("set", "FCM, paper", "ours", "DFAC, paper", 'our `n_clusters="auto"`')
    for name, case in FUZZY_SETS.items():
        fixed, auto = (dc.FuzzyCMeans(k, m=2).fit(case.rows) for k in (case.class_count, "auto"))
        fixed_ari, auto_ari = (adjusted_rand_score(case.truth, m.labels_) for m in (fixed, auto))
        auto_cell = f"{auto_ari:.5f} (k = {auto.n_clusters_})"
        print_row(name, case.fcm_ari, f"{fixed_ari:.5f}", case.dfac_ari or "not given", auto_cell)


def print_fuzzifier_table() -> None:
    print_header("columns", "ARI, `m=2`", "collapsed", 'ARI, `m="auto"`', "`m_`")
    for column_count in (5, 10, 20, 50, 200):
        centers = np.random.default_rng(0).normal(size=(8, column_count))
        centers = centers * 6 / np.sqrt(2 * column_count)
        rows, truth = make_blobs(2000, centers=centers, random_state=0)
        with warnings.catch_warnings(action="ignore", category=dc.ClusterWarning):
            fixed = dc.FuzzyCMeans(8, m=2).fit(rows)
        auto = dc.FuzzyCMeans(8).fit(rows)
        fixed_ari, auto_ari = (adjusted_rand_score(truth, m.labels_) for m in (fixed, auto))
        collapsed = "no" if fixed.converged_ else "yes"
        print_row(column_count, f"{fixed_ari:.2f}", collapsed, f"{auto_ari:.2f}", f"{auto.m_:.3f}")


if __name__ == "__main__":
    print_paper_table()
    print_fuzzifier_table()
