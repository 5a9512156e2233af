"""The one loop, and running many of them, here or on Dask."""
