"""Finders that the trusted core calls. None is trusted itself: the caller checks whatever it returns."""
