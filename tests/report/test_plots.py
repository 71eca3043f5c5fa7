import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import daskclust as dc
from daskclust.core.colors import get_cluster_color
from tests.data import generate_base, generate_blobs

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def draw_plot(estimator):
    ax = estimator.plot(Figure().add_subplot())
    ax.figure.draw_without_rendering()
    return ax


def test_two_columns_are_drawn_in_their_units_and_colours():
    rows, _ = generate_blobs([[1000, 0], [1050, 20], [1000, 40]], [300, 200, 100])
    fitted = dc.KMeans(3, scale="standard").fit(rows)
    ax = draw_plot(fitted)
    points, colors = ax.collections[0].get_offsets().data, ax.collections[0].get_facecolors()
    assert sorted(points.tolist()) == sorted(rows.tolist())
    assert list(map(to_hex, colors)) == list(map(get_cluster_color, fitted.predict(points)))
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2"]
    assert fitted.predict([text.get_position() for text in ax.texts]).tolist() == [0, 1, 2]


def test_without_axes_it_makes_a_pyplot_figure():
    matplotlib.use("agg")
    from matplotlib import pyplot

    ax = dc.KMeans(3).fit(generate_base()[0]).plot()
    assert ax.figure is pyplot.gcf()
    assert ax.get_title() == "3 clusters in a sample of 3,000 rows"
    pyplot.close(ax.figure)


def test_column_names_are_not_interpreted_as_markup():
    # Of Matplotlib's own fonts, the default one lacks the Japanese letter and another has it.
    names = [r"from $\nonsense to $ <b>", "высота の " + "long " * 200]
    ax = draw_plot(
        dc.KMeans(2).fit(pd.DataFrame(generate_blobs([[0, 0], [9, 9]], 50)[0], columns=names))
    )
    assert ax.get_xlabel() == names[0]
    assert ax.get_ylabel().startswith("высота の")
    assert len(ax.get_ylabel()) < 60


@pytest.mark.parametrize("rows", [np.ones((9, 1)), np.ones((9, 2)), np.ones((1, 5))])
def test_constant_rows_are_drawn(rows):
    assert len(draw_plot(dc.KMeans(1).fit(rows)).collections[0].get_offsets()) == len(rows)


def test_extreme_outlier_is_omitted_with_a_message():
    rows, _ = generate_blobs([[0, 0], [20, 0], [1e9, 0]], [500, 500, 1])
    ax = draw_plot(dc.KMeans(3).fit(rows))
    assert ax.get_xlim()[1] < 100
    assert "Not shown: 1 row far outside this frame" in [text.get_text() for text in ax.texts]


def test_200_clusters_and_noise_have_their_own_colours():
    assert len(set(map(get_cluster_color, range(-1, 200)))) == 201


def test_missing_library_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(dc.InputError, match=r"plot\(\) needs matplotlib.*daskclust\[all\]"):
        dc.KMeans(3).fit(generate_base()[0]).plot()
