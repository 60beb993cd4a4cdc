"""The `advisor` command. Its imports are lazy, so that `--help` is quick."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable

import typer

from advisor.cli import catalogue, commands, knowledge, reviewing, sharing
from advisor.errors import InputError
from advisor.execution import YOUNG_OBJECTS

app = typer.Typer(
    help="Measure a reinforcement-learning task, recommend a learner and an approximator, and tune them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "recommend": commands.recommend,
    "probe": commands.probe,
    "diagnose": reviewing.diagnose,
    "train": commands.train,
    "evaluate": commands.evaluate,
    "compare": reviewing.compare,
    "list": catalogue.list_catalogue,
    "ui": sharing.ui,
    "export": sharing.export,
    "serve": sharing.serve,
    "benchmark": knowledge.benchmark,
    "study": knowledge.study,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's warning counts as Ctrl-C
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack α or ×
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments, sys.argv = sys.argv[1:], sys.argv[:1]  # an environment may read the command line
    try:
        app(arguments)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
