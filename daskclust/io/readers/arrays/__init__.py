"""Readers of N-dimensional arrays: NumPy, .npy, Dask, Zarr, xarray and HDF5."""
