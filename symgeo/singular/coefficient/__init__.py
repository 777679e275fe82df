"""The learning coefficient of a function K, with proof: formulate, search, and verify."""
