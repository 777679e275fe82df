"""One pass over several columns: sums of derivatives at a few points, and a sample that carries them further."""
