"""Find a tree of steps. Nothing here is trusted: the replay checks what it proposes."""
