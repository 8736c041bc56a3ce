"""Where the `headroom` program starts. Claude Code runs the status line after every message, so that skips click."""

import sys


def main() -> None:
    if sys.argv[1:] == ["statusline"] and not sys.stdin.isatty():
        from headroom.reports import statusline

        print(statusline.line(sys.stdin.buffer.read()))
    else:
        from headroom.cli import main as commands

        commands.main()
