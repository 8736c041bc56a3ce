"""What Headroom saved, or would have saved."""
