"""The summary of a stream of one variable, which does not depend on the order of the data."""
