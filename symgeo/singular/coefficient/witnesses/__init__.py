"""Finders of the witnesses that the rules in `proof` check. None of them is trusted."""
