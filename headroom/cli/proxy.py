"""`headroom proxy`: a long-running proxy, as a base URL and as HTTPS_PROXY on one port."""

import errno
import io
import socket
import sys

import click

from headroom.cache.tables import make_private
from headroom.launch.wiring import claim, leave_outer_wrap

PORT = 8787


def port_problem(host: str, port: int) -> str:
    """Why a server cannot listen there, if it cannot."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            return f"Headroom cannot listen on {host}:{port}: {error.strerror}."
        return (
            f"Port {port} is in use by {'a running `headroom proxy`' if claim(port).exists() else 'another program'}."
        )
    return ""


@click.command("proxy", context_settings={"ignore_unknown_options": True})
@click.option("-p", "--port", "--listen-port", type=click.IntRange(0, 65535), default=PORT, show_default=True)
@click.option("--listen-host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--web", is_flag=True, help="Show the flows in a browser, with mitmweb.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[MITMPROXY OPTIONS]")
def command(port: int, listen_host: str, web: bool, options: tuple[str, ...]) -> None:
    """Run the proxy, as HTTPS_PROXY or as a base URL.

    Other options go to mitmproxy, such as --set headroom_profile=lossless or --proxyauth @FILE.
    """
    leave_outer_wrap()
    if problem := port_problem(listen_host, port):
        raise click.ClickException(f"{problem} Choose another with --port, or check --listen-host.")
    from headroom.launch import serve

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a service manager reads the log through a pipe
    make_private(claim(port).parent)
    claim(port).touch(mode=0o600)
    try:
        serve.run([f"--listen-host={listen_host}", f"--listen-port={port}", *options], web=web)
    finally:
        claim(port).unlink(missing_ok=True)
