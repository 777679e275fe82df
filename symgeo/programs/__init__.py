"""Stable straight-line programs, the one form in which an expression is evaluated."""
