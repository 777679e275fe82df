"""The compiled log-likelihood and its derivatives, which every estimator shares."""
