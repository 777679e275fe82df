"""Charts that put a function into standard form."""
