"""The reader of Zarr arrays and groups."""
