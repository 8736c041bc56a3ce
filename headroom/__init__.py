"""Shorter tool results for LLM agents, with the originals one call away."""
