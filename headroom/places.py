"""Where Headroom's home folder is. `headroom statusline` imports this, and has no time even for pathlib."""

import os
import sys


def home_folder() -> str:
    return os.path.expanduser(os.environ.get("HEADROOM_HOME") or _state_folder())


def _state_folder() -> str:
    if sys.platform == "linux" and "XDG_STATE_HOME" not in os.environ:
        return "~/.local/state/headroom"  # what platformdirs would say, after 20 ms of imports
    import platformdirs

    return platformdirs.user_state_dir("headroom")
