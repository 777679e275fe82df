"""Rules and kinds of problem beyond the kernel. Each module is loaded only by a proof that uses it."""
