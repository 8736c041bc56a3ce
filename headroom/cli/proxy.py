"""`headroom proxy`: a long-running proxy, as a base URL and as HTTPS_PROXY on one port."""

import io
import sys

import click

from headroom.launch import ports
from headroom.launch.wiring import leave_outer_wrap


@click.command("proxy", context_settings={"ignore_unknown_options": True})
@click.option("-p", "--port", "--listen-port", type=click.IntRange(0, 65535), default=ports.DEFAULT, show_default=True)
@click.option("--listen-host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--web", is_flag=True, help="Show the flows in a browser, with mitmweb.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[MITMPROXY OPTIONS]")
def command(port: int, listen_host: str, web: bool, options: tuple[str, ...]) -> None:
    """Run the proxy, as HTTPS_PROXY or as a base URL.

    Other options go to mitmproxy, such as --set headroom_profile=lossless or --proxyauth @FILE.
    """
    leave_outer_wrap()
    if problem := ports.problem(listen_host, port):
        raise click.ClickException(f"{problem} Choose another with --port, or check --listen-host.")
    from headroom.launch import serve

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a service manager reads the log through a pipe
    serve.run([f"--listen-host={listen_host}", f"--listen-port={port}", "--set=started_as=proxy", *options], web=web)
