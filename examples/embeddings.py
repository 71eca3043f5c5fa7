"""Group embeddings in Parquet by cosine distance, then label a later batch with the same model.

    python examples/embeddings.py DIRECTORY

The documents are synthetic. An embedding points towards its document's topic, but its length
varies a hundredfold, so Euclidean distance would group the documents by length.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import daskclust as dc

TOPICS = {  # each topic's fraction of the documents
    "billing": 0.45,
    "delivery": 0.30,
    "returns": 0.15,
    "login": 0.07,
    "warranty": 0.025,
    "fraud": 0.005,
}
DIMENSION_COUNT = 128


def write_documents(path: Path, row_count: int, seed: int) -> None:
    directions = np.random.default_rng(0).normal(size=(len(TOPICS), DIMENSION_COUNT))
    rng = np.random.default_rng(seed)
    topics = rng.choice(len(TOPICS), row_count, p=list(TOPICS.values()))
    lengths = 10 ** rng.uniform(-1, 1, (row_count, 1))
    vectors = (lengths * rng.normal(directions[topics], 0.8)).astype(np.float32)
    table = {
        "id": [f"ticket-{seed}-{index}" for index in range(row_count)],
        "topic": np.array(list(TOPICS))[topics],
        "embedding": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION_COUNT),
    }
    pq.write_table(pa.table(table), path, row_group_size=10_000)


def main(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    documents, later = directory / "documents.parquet", directory / "later.parquet"
    for seed, (path, row_count) in enumerate([(documents, 50_000), (later, 5_000)], start=1):
        if not path.exists():
            write_documents(path, row_count, seed)

    dc.cluster(
        documents,
        directory / "topics.parquet",
        columns=["embedding"],
        method="kmeans",
        n_clusters=len(TOPICS),
        metric="cosine",
        distances=True,
        model=directory / "model.zarr",
        report=directory / "topics.html",
        overwrite=True,
    )
    dc.predict(directory / "model.zarr", later, directory / "later_topics.parquet", overwrite=True)

    # The document nearest to a cluster's centre is its most representative.
    labelled = pd.read_parquet(directory / "topics.parquet")
    later_labels = pd.read_parquet(directory / "later_topics.parquet")["label"]
    for label, members in labelled.groupby("label"):
        central = members.loc[members["distance"].idxmin()]
        print(
            f"cluster {label}: {len(members):,} documents like {central['id']} "
            f"({central['topic']}), and {(later_labels == label).sum():,} in the later batch"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
