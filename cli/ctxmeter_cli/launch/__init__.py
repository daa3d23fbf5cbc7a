"""Starting the proxy, and putting an agent behind it."""
