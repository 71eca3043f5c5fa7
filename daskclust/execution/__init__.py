"""Run map-reduce passes on threads or on a Dask cluster, within a memory budget."""
