"""Rules of proof for whole structures, such as matrix products. docs/lemmas.md states and proves each."""
