"""The least learning coefficient over the fibre: all the parameters that give the true law."""
