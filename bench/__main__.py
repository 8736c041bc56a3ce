"""python -m bench [SECTION...]"""

import importlib
import os
import tempfile
import time
from pathlib import Path

import click

from bench.report import console

SECTIONS = ("compressors", "retrieval", "formats", "library", "mcp_tools", "commands", "delay", "stall", "throughput")


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
def main(sections):
    """Measure Headroom with its default settings, in a throwaway home. Nothing leaves this machine."""
    for variable in [name for name in os.environ if name.startswith("HEADROOM_")]:
        del os.environ[variable]
    for name in sections or SECTIONS:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            os.environ["HEADROOM_HOME"] = f"{folder}/home"
            importlib.import_module(f"bench.{name}").run(Path(folder))
        console.print(f"{name} took {time.monotonic() - started:.0f} s\n", style="dim")


if __name__ == "__main__":
    main()
