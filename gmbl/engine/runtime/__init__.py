"""What the numerics run on: the compiler, vector instructions, threads and a cluster.

`workers` is the way to share out work, and loads neither numba nor Dask.
"""
