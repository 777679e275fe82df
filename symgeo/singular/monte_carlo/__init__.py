"""A numerical estimate of the learning coefficient, which shares no reasoning with the proof."""
