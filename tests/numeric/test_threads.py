import threading

import pytest

from daskclust.numeric.threads import map_threads


@pytest.mark.timeout(20)
def test_nested_call_runs_inline():
    def list_inner_threads(_):
        return threading.get_ident(), map_threads(lambda _: threading.get_ident(), range(3), 2)

    for outer, inner in map_threads(list_inner_threads, range(8), 2):
        assert outer != threading.get_ident()
        assert inner == [outer] * 3


def test_results_keep_the_order_of_the_items():
    assert map_threads(lambda x: 2 * x, range(100), 3) == list(range(0, 200, 2))
