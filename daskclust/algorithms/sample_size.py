"""The default sample size of centre-based methods. It imports nothing, so `--help` stays fast."""


def compute_sample_size(n_clusters: int, n_features: int) -> int:
    # More rows give more precise centres, until the fit would take longer than the reads.
    return max(min(max(20_000, 128 * n_clusters), 2**23 // n_features), 20 * n_clusters, 2000)
