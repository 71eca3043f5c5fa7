"""Run one tool with its defaults: `python -m benchmarks.peers NAME INPUT OUTPUT K`."""

import sys


def load_rows(path):
    if path.endswith(".npy"):
        import numpy as np

        return np.load_rows(path)
    if path.endswith((".parquet", ".csv")):
        import pandas as pd

        return (pd.read_csv if path.endswith(".csv") else pd.read_parquet)(path).to_numpy()
    import zarr

    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):  # a raster with its bands first
        return node["image"][:].reshape(node["image"].shape[0], -1).T
    return node[:]


def save_labels(labels, path):
    import zarr

    zarr.create_array(path, name="labels", data=labels.astype("int32"), chunks=(2**19,))


def run_faiss(path, output, cluster_count):
    import faiss
    import numpy as np

    rows = np.ascontiguousarray(load_rows(path), np.float32)
    model = faiss.Kmeans(rows.shape[1], cluster_count)
    model.train(rows)
    save_labels(model.index.search(rows, 1)[1].ravel(), output)


def run_sklearn(path, output, cluster_count):
    from sklearn.cluster import KMeans

    save_labels(KMeans(cluster_count, random_state=0).fit(load_rows(path)).labels_, output)


def run_dask_ml(path, output, cluster_count):
    import dask.array as da
    from dask_ml.cluster import KMeans

    KMeans(cluster_count, random_state=0).fit(da.from_zarr(path)).labels_.to_zarr(output, "labels")


def read_chunks(path, output, cluster_count):
    """Read every chunk once and discard it."""
    from concurrent.futures import ThreadPoolExecutor

    import zarr

    array = zarr.open_array(path, mode="r")
    step = array.chunks[0]
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda start: len(array[start : start + step]), range(0, array.shape[0], step))
        )


def run_daskclust_function(path, output, cluster_count):
    import daskclust as dc

    dc.cluster(path, output, method="kmeans", n_clusters=cluster_count)


def run_daskclust_estimator(path, output, cluster_count):
    import dask.array as da

    import daskclust as dc

    dc.KMeans(cluster_count).fit(da.from_zarr(path)).labels_.to_zarr(output, "labels")


PEERS = {
    "faiss": run_faiss,
    "scikit-learn": run_sklearn,
    "Dask-ML": run_dask_ml,
    "read": read_chunks,
    "dc.cluster": run_daskclust_function,
    "dc.KMeans": run_daskclust_estimator,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](sys.argv[2], sys.argv[3], int(sys.argv[4]))
