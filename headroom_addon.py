"""Run with: mitmdump -s headroom_addon.py"""

import headroom.mitm

addons = headroom.mitm.addons()
