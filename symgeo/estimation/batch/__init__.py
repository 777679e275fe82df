"""Find the maximum of the likelihood of data that are all at hand."""
