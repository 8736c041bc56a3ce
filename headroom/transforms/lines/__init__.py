"""Compressors for output that is read line by line."""
