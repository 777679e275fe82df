"""The charts of a K that its quadratic part decides."""
