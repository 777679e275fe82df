"""What a learning coefficient is for: the free energy, and the choice among models."""
