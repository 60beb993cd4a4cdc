"""The commands that take a result, or the knowledge base, elsewhere."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
lazy import uvicorn

from advisor.cli import options
from advisor.cli.options import request_from
from advisor.errors import InputError, ServerError
from advisor.watchdog import DEFAULT_TIMEOUT
lazy from advisor.api.exporting import export_request
lazy from advisor.execution.workers import Workers
lazy from advisor.reporting.terminal import show_fields
lazy from advisor.service import build_app
lazy from advisor.tracking.store import Store
lazy from advisor.tracking.ui import latest_pages, require_free, serving
lazy from advisor.tuning.advice import local_adviser

Port = Annotated[int, Option(min=1, max=65535, help="The port to listen on.")]


def ui(port: Port = 5000) -> None:
    """Start the MLflow UI on our store, and print links to the latest runs."""

    pages = latest_pages(store := Store.chosen())
    if store.uri.startswith(("http://", "https://")):  # a tracking server has its own
        show_fields([page.field(str(store).rstrip("/")) for page in pages], [])
        return
    with suppress(KeyboardInterrupt), serving(store, port) as (address, server):
        show_fields([page.field(address) for page in pages], [])
        raise ServerError(f"The MLflow UI stopped, with status {server.wait()}.")


def export(
    design: Annotated[
        Path,
        Argument(metavar="FILE", help="A policy.npz, or for sb3 a design.yaml of ppo, dqn or sac.", show_default=False),
    ],
    to: Annotated[
        str, Option(metavar="onnx|c|sb3", help="An ONNX model, one file of C99, or a Stable-Baselines3 script.")
    ] = "sb3",
    out: Annotated[Path | None, Option(help="The file to write. Without it, text is printed.")] = None,
    env: options.OptionalEnv = None,
    env_kwargs: options.EnvKwargs = None,
    reset_options: options.ResetOptions = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    step_timeout: options.StepTimeout = DEFAULT_TIMEOUT,
) -> None:
    """Export a policy to run without Python, or a design to train in another library."""

    request = request_from(locals())
    if to.lower() == "onnx" and not out:
        raise InputError("An ONNX model is not text. Name its file with --out.")
    with Workers(int(to.lower() == "sb3")) as workers:
        content = export_request(workers, request)
    if out:
        show_fields([("Written", out)], [])
    else:
        print(content, end="")


def serve(
    port: Port = 8000,
    host: Annotated[str, Option(help="The address to listen on. The service has no passwords.")] = "127.0.0.1",
    knowledge: options.Knowledge = None,
) -> None:
    """Answer requests for rankings over HTTP."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The service needs the extra `serve`. In the checkout, run: pip install ".[serve]"')

    require_free(host, port)
    app = build_app(local_adviser(knowledge))
    show_fields([("Serving", f"http://{host}:{port}"), ("Try it", f"http://{host}:{port}/docs")], [])
    uvicorn.run(app, host=host, port=port, log_level="warning")
