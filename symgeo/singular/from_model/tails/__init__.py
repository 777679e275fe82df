"""Prove that the tails of a density let K be as small as the squares of its generators."""
