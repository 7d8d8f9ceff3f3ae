"""The path for large jobs. Importing any module in here loads numba; `run` is the way in."""
