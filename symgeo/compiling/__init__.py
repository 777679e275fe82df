"""From programs to fast callables: generated Python, NumPy and Numba code. The only importer of Numba."""
