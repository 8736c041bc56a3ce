"""The `headroom` command. A subcommand's module is imported only when it runs, so that --help is instant."""

import difflib
import importlib

import click

_COMMANDS = {
    "enable": "Keep Headroom on: run it as a service, and point agents at it.",
    "disable": "Undo `enable`.",
    "status": "Say whether Headroom runs, and which agents come through it.",
    "statusline": "Print one line for Claude Code's status bar.",
    "wrap": "Run an agent through Headroom, once.",
    "proxy": "Run the proxy, as HTTPS_PROXY or as a base URL.",
    "doctor": "Check the setup, and say why requests saved nothing.",
    "savings": "Explain the bill, and report what was saved.",
    "show": "Compare an original with what was sent.",
    "replay": "Estimate the saving on your past conversations.",
    "compress": "Shorten a file or standard input.",
    "retrieve": "Print an original, or part of it.",
    "mcp": "Serve or register the MCP server.",
    "download-model": "Download a model that ranks sentences.",
    "purge": "Remove everything that Headroom has stored.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"headroom.cli.{cmd_name.replace('-', '_')}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            for near in difflib.get_close_matches(args[0], _COMMANDS, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {near!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        from headroom.config import ConfigError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (ConfigError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="headroom-mitm", prog_name="headroom")
def main() -> None:
    """Make coding agents cheaper. Begin with `replay`, and then `enable`."""
