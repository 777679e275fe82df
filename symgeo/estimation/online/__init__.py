"""One-pass maximum-likelihood estimation."""
