"""Computer algebra on a domain: signs, normal forms, derivatives and matrices."""
