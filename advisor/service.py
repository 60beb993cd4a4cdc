"""Rankings over HTTP. It is read-only, and a request holds numbers and names, never code."""

import json
import math
from collections.abc import Awaitable, Callable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Response
from fastapi import Request as HttpRequest
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, create_model

from advisor.api.catalogue import catalogue
from advisor.errors import InputError
from advisor.tuning.advice import LocalAdviser
from advisor.tuning.budget import DEFAULT_SECONDS
from advisor.tuning.remote_advice import VERSION
from advisor.tuning.request import Request
from knowledge_base import Neighbour, Run
from metafeatures import FEATURES, Profile

MOST_BYTES = 65_536
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)
_EXAMPLE: Any = {"state_dimension": 4, "input_count": 4, "action_dimension": 1, "continuous_actions": 0}
_EXAMPLE |= {"action_values": 2, "action_bits": 1, "step_seconds": 1e-5, "entropy": 0, "controllability": 1}
_LIMITS: dict[str, tuple[float, float]] = {
    "state_dimension": (1, 10**6),
    "input_count": (1, 10**18),
    "action_dimension": (1, 10**4),
    "continuous_actions": (0, 10**4),
    "action_values": (0, 10**6),
}


def _feature(name: str, kind: Any, default: Any) -> tuple[Any, Any]:
    low, high = _LIMITS.get(name, (0, 1e12))
    return kind, Field(... if default is MISSING else default, ge=low, le=high, description=FEATURES[name].__doc__)


_features: dict[str, Any] = {f.name: _feature(f.name, f.type, f.default) for f in fields(Profile) if f.name in FEATURES}
ProfileData = create_model("Profile", __config__=_STRICT, notes=(dict[str, Any], {}), **_features)
Names = Annotated[list[str], Field(max_length=100)]


class RankingRequest(BaseModel):
    """For one training run of `steps` or `seconds`, whichever ends first. By default, 30 seconds."""

    model_config = ConfigDict(**_STRICT, json_schema_extra={"examples": [{"profile": _EXAMPLE, "seconds": 30}]})

    profile: ProfileData  # type: ignore[valid-type]
    steps: float | None = Field(None, gt=0, le=1e18)
    seconds: float | None = Field(None, gt=0, le=1e18)
    step_seconds: float | None = Field(None, ge=0, le=1e12, description="Of a training step. Default: the profile's")
    learners: Names = []
    approximators: Names = []
    params: dict[str, bool | float | str | list[int]] = Field({}, max_length=100)
    version: str = Field(VERSION, description="Of rl-advisor. Another than the server's is refused")
    env: str | None = Field(None, description="Ignored, so that the output of `advisor probe --json` is a request")
    env_kwargs: dict[str, Any] = Field({}, description="Ignored too")
    notes: list[str] = Field([], description="Ignored too")


class Advice(BaseModel):
    learner: str
    approximator: str
    params: dict[str, Any]
    score: float | None = Field(description="0 is random play, and 1 the best that is known. Null without a record")
    interval: tuple[float, float] | None = Field(description="80%, for the design's mean over seeds")
    risk: float | None = Field(description="That a run diverges")
    reasons: list[str]
    chance_near_best: float | None = Field(description="That it ends within a tenth of the best known gain")
    expected_curve: list[tuple[float, float, float]] = Field(description="Steps, the score then, and its deviation")
    steps_to_learn: float
    seconds_per_step: float
    has_outside_records: bool
    race_order: int


class RankingAnswer(BaseModel):
    ranking: list[Advice] = Field(description="Best first")
    neighbours: list[Neighbour]
    oddities: list[str] = Field(description="The ways in which the task is unlike all known ones")


class Refusal(BaseModel):
    detail: str


def build_app(adviser: LocalAdviser) -> FastAPI:
    # FastAPI's pages of docs would load scripts from another host.
    app = FastAPI(title="rl-advisor", version=VERSION, description=__doc__, docs_url=None, redoc_url=None)
    app.middleware("http")(_limit_size)
    app.exception_handler(InputError)(lambda _, error: _refuse(422, str(error)))
    app.exception_handler(RequestValidationError)(_refuse_malformed)
    listed, refusals = catalogue(), {status: {"model": Refusal} for status in (400, 409, 411, 413, 422)}

    # Not in threads: a ranking is quick, and holds the GIL throughout.
    @app.post("/v1/rankings", response_model=RankingAnswer, responses=refusals)  # type: ignore[arg-type]
    async def rankings(asked: RankingRequest) -> Any:
        """Every allowed design that the task supports, best first."""
        if asked.version != VERSION:
            return _refuse(409, f"This server runs rl-advisor {VERSION}, and the request is from {asked.version}.")
        profile = Profile(**{name: getattr(asked.profile, name) for name in FEATURES})
        _require_sense(profile)
        seconds = asked.seconds or (math.inf if asked.steps else DEFAULT_SECONDS)
        cost = profile.step_seconds if asked.step_seconds is None else asked.step_seconds
        space = Request(learner=asked.learners, approximator=asked.approximators, params=asked.params).space
        return adviser.rank(profile, space, Run(asked.steps or math.inf, seconds, cost)).to_data()

    @app.get("/v1/catalogue")
    async def list_catalogue() -> dict[str, list[dict[str, Any]]]:
        """The learners, the approximators and the suite's tasks."""
        return listed

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(Path(__file__).with_name("service_docs.html"))

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        """The version, and the size of the knowledge base."""
        sizes = {name: len(table) for name, table in vars(adviser.ranker.records).items()}
        return {"status": "ok", "version": VERSION, **sizes}

    return app


def _require_sense(profile: Profile) -> None:
    discrete_parts = profile.action_dimension - profile.continuous_actions
    if not 0 <= discrete_parts <= profile.action_values or profile.action_bits > profile.action_values:
        raise InputError("The profile's action_dimension, continuous_actions, action_values and action_bits disagree.")


async def _limit_size(request: HttpRequest, answer: Callable[[HttpRequest], Awaitable[Response]]) -> Response:
    if "transfer-encoding" in request.headers:
        return _refuse(411, "A request must state its Content-Length.")
    if float(request.headers.get("content-length", 0)) > MOST_BYTES:
        return _refuse(413, f"A request may have at most {MOST_BYTES:,} bytes.")
    return await answer(request)


def _refuse_malformed(request: HttpRequest, error: RequestValidationError) -> Response:
    if "json" not in request.headers.get("content-type", "json"):
        return _refuse(422, "The body must be JSON, sent with Content-Type: application/json.")
    return _refuse(422, "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5]))


def _refuse(status: int, detail: str) -> Response:
    """In ASCII, since the detail may quote text that is not valid Unicode."""
    return Response(json.dumps({"detail": detail[:2000]}), status, media_type="application/json")
