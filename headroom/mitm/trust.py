"""Moved to headroom.launch.trust."""

from headroom.launch.trust import *  # noqa: F403
