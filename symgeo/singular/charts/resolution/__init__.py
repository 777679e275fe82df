"""The atlas of a singular K: from the formula to the first patch, and from a proof to charts."""
