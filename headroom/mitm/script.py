"""What `server` passes to mitmproxy's -s, so that Headroom has the same place among the addons as when run by hand."""

import headroom.mitm

addons = headroom.mitm.addons()
