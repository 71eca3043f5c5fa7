"""Writers of results, models and samples, and the staging that publishes them atomically."""
