"""Maximum-likelihood estimation, in a batch and in one pass."""
