"""The one table of mathematical functions (`table`), and the routines that its columns name."""
