"""Find the structures that the lemmas are about. Nothing here is trusted: each lemma checks its witness."""
