"""The default on-line method, ``method="jet"``, which keeps a Taylor polynomial of the log-likelihood."""
