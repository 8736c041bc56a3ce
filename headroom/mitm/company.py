"""Moved to headroom.launch.company."""

from headroom.launch.company import Company
from headroom.urls import address_of

__all__ = ["Company", "address_of"]
