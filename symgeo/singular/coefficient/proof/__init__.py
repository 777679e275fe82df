"""The trusted core: what a certificate states, how that is posed as nodes, and the rules that bound a node."""
