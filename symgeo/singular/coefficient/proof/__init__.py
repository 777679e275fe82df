"""What a node means, and the rules that bound it. The search and the verifier both trust this."""
