"""Read text, numbers and SymPy objects as checked, exact expressions. Knows no statistics."""
