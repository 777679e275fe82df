"""Turn a statement into the nodes that decide it. The search and the verifier both trust this."""
