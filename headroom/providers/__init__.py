"""The wire formats. No I/O and no policy."""
