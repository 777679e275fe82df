"""Time limits and progress bars."""
