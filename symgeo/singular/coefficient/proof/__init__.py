"""The trusted rules of proof. The manual lists what they import, and how that is checked."""
