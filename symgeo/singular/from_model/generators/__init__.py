"""Derive generators of a model's ideal from its density, and prove that none is missing."""
