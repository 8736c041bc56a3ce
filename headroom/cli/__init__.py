"""The `headroom` command: one file a subcommand."""
