"""Numerical integrals and sums, with an estimate of their error."""
