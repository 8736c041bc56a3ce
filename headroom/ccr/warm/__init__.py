"""Keeping a cache warm through a pause. `mitm/warm.py` has the timers, and does the sending."""
