"""Programs for other systems to run: JAX, PyTorch and C. None of them can compute a point a second time."""
