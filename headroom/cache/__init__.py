"""What Headroom keeps between requests."""
