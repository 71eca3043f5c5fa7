"""Stated limits. Input beyond one is rejected before any work is done."""

MAX_COLUMNS = 100_000
MAX_CLUSTERS = 100_000
MAX_CATEGORIES = 100_000  # distinct texts in all categorical columns
MAX_INDICATORS = 64  # columns that encode one categorical column
MAX_EXPONENT = 20  # of a Minkowski distance or a feature weight
MAX_SAMPLE_SIZE = 10_000_000
MAX_CHUNK_BYTES = 16 * 2**30
MAX_MODEL_BYTES = 4 * 2**30
MAX_EXACT_INTEGER = 2**53  # float64 rounds a larger one
MAX_MAGNITUDE = 1e140  # squares of larger values, summed over rows, overflow float64
MAX_METADATA_BYTES = 256 * 2**20
