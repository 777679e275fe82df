"""Searches for sums of squares and for short coordinates. Nothing here is trusted: callers check what it finds."""
