import numpy as np
import pytest

import daskclust as dc
from daskclust.pipeline.display_sample import DisplaySample, select_displayed
from daskclust.report.formatting import format_duration, format_percent, format_value, truncate_name
from daskclust.report.profiles import describe_clusters
from tests.data import generate_blobs


def describe(rows, labels, weight=None):
    weight = np.ones(len(rows)) if weight is None else weight
    displayed = DisplaySample(rows, rows, labels, weight, np.arange(len(rows)))
    return describe_clusters(displayed, range(labels.max() + 1))


def test_ranges_are_weighted_percentiles():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(900, 3)), rng.integers(-1, 4, 900)
    weight = rng.lognormal(0, 2, 900)
    for index, column in describe(rows, labels, weight).columns.items():
        parts = [labels == label for label in range(4)] + [slice(None)]
        expected = [
            np.quantile(
                rows[selection, index],
                [0.1, 0.5, 0.9],
                weights=weight[selection],
                method="inverted_cdf",
            )
            for selection in parts
        ]
        assert np.array_equal([*column.quantiles, column.overall], expected)


@pytest.mark.parametrize("columns", [8, 768])
def test_distinctive_columns_are_found_in_any_units(columns):
    centers = np.zeros((3, columns))
    centers[1, 5], centers[2, 7] = 8, -8
    rows, labels = generate_blobs(centers, [2000, 300, 40])
    traits = describe(rows * np.geomspace(1e6, 1e-6, columns), labels).traits
    assert traits[1][0] == (5, "high")
    assert traits[2][0] == (7, "low")
    assert traits[0] == [(5, "low")]


def test_cluster_between_two_others_is_in_the_middle():
    traits = describe(*generate_blobs([[0, 0], [10, 0], [20, 0]], 500)).traits
    assert traits == [[(0, "low")], [(0, "middle")], [(0, "high")]]


@pytest.mark.filterwarnings("error")
def test_single_cluster_and_random_labels_have_no_traits():
    rows, labels = generate_blobs(np.zeros((2, 3)), 1000)
    rows[:, 1] = 0.1
    assert describe(rows, labels).traits == [[], []]
    assert describe(rows, labels * 0).traits == [[]]


def test_typical_rows_are_distinct_and_nearest_to_the_mean():
    rows = np.array([[0.0], [5], [5], [4], [7], [9], [100]])
    typical = describe(rows, np.array([0, 0, 0, 0, 0, 0, 1])).typical
    assert [rows[selection, 0].tolist() for selection in typical] == [[5, 4, 7], [100]]


def test_subsampling_preserves_cluster_weights():
    rows, _ = generate_blobs([[0, 0], [50, 0]], [30_000, 20])
    fitted = dc.KMeans(2, sample_size=40_000).fit(rows)
    displayed = select_displayed(fitted.model_, fitted.sample_)
    assert len(displayed.rows) < 15_000
    assert np.bincount(displayed.labels, displayed.weight) == pytest.approx([30_000, 20])
    assert np.array_equal(rows[displayed.row_indices], displayed.rows)


@pytest.mark.parametrize(
    ("value", "step", "text"),
    [
        (5400100.26, 0.4, "5,400,100.3"),
        (-0.001, 0.05, "0.00"),
        (-12.6, 1, "−13"),
        (1.234e-12, 2e-14, "1.23e−12"),
        (4.56e130, 1e129, "4.6e+130"),
        (0, 1e-20, "0"),
    ],
)
def test_value_precision_follows_the_step(value, step, text):
    assert format_value(value, step) == text


def test_percent_duration_and_name_formats():
    assert list(map(format_percent, (0, 2e-6, 0.256, 0.9999, 1))) == [
        *("0%", "0.00020%", "25.6%", "99.9900%", "100%")
    ]
    assert list(map(format_duration, (0.256, 119.7, 7300))) == ["0.26 s", "2 min 0 s", "2 h 1 min"]
    assert truncate_name("a\nb" + "c" * 99 + "end", 10) == "a bc…ccend"
