"""From programs to fast callables: generated Python, NumPy and LLVM code. The only importer of LLVM."""
