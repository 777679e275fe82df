"""Exact integrals and sums, by rules that match the structure of an integrand."""
