"""The `audit` command: one thin file a subcommand, and the only place that prints or exits."""
