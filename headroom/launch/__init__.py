"""Starting proxies and agents."""
