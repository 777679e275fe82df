"""One pass for regressions and classifiers with many parameters, such as networks."""
