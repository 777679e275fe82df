"""Choose the steps of a proof. Nothing here is trusted: the rules check what it proposes."""
