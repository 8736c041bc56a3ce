"""Runs a proxy in this process, with Headroom's CA and the company's proxy and roots.

`python -m headroom.launch.serve OPTIONS` is a proxy that another process owns. Its standard input is a socket to that
owner, and its standard output is a log file.
"""

import os
import sys
from collections.abc import Sequence

from headroom.launch import trust
from headroom.launch.company import Company
from headroom.mitm import server


def run(arguments: Sequence[str], *, web: bool = False, extra_addons: Sequence[object] = ()) -> None:
    """Serve until a signal ends it. `arguments` are mitmproxy's, and override our defaults."""
    company = Company(os.environ)
    trust.create_authority()
    roots = trust.upstream_bundle(os.environ)
    server.run(arguments, trust.authority_folder(), roots, company, web=web, extra_addons=extra_addons)


if __name__ == "__main__":
    try:
        run(sys.argv[1:], extra_addons=[server.Owned()])
    except (OSError, ValueError) as error:
        sys.exit(str(error))
