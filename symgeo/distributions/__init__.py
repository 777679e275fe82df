"""A model as a distribution of another library: SciPy or NGBoost."""
