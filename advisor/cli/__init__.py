"""The `advisor` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys

import typer

from advisor.cli import catalogue, commands
from advisor.errors import InputError

app = typer.Typer(
    help="Measure a reinforcement-learning task, recommend a learner and an approximator, and tune them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (commands.recommend, commands.probe, commands.train, commands.evaluate, commands.benchmark):
    app.command()(command)
app.command("list")(catalogue.list_catalogue)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's warning counts as Ctrl-C
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
