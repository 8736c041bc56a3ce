"""Text to text, one file a kind of output."""
