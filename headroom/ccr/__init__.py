"""Compress, cache, retrieve: a whole conversation and its hidden rounds."""
