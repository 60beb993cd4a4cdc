"""Rankings from a team's `advisor serve`. Only the profile and the restrictions are sent."""

import math
from importlib.metadata import version
from typing import Any

import requests

from advisor.credentials import with_quoted_password, without_secrets
from advisor.errors import InputError, ServerError
from advisor.proxies import local_host
from advisor.tuning.advice import Ranking
from advisor.tuning.space import SearchSpace
from knowledge_base import Run
from metafeatures import Profile

VERSION = version("rl-advisor")
_CONNECT_SECONDS, _ANSWER_SECONDS = 3.0, 20.0


class RemoteAdviser:
    def __init__(self, url: str) -> None:
        """A server that cannot help is reported here, before the work."""
        if not str(url).lower().startswith(("http://", "https://")):
            raise InputError(
                f"The server's address must be like http://127.0.0.1:8000, not {url.rpartition('@')[2]!r}."
            )
        self._address = with_quoted_password(url).rstrip("/")
        self._url = without_secrets(self._address)
        if (theirs := self._ask("health", None, _CONNECT_SECONDS).get("version")) != VERSION:
            raise ServerError(f"The server at {self._url} runs rl-advisor {theirs}, and this is {VERSION}.")

    def rank(self, profile: Profile, space: SearchSpace, run: Run) -> Ranking:
        limits = {name: value for name, value in run._asdict().items() if value < math.inf}
        restrictions = {"learners": space.learners, "approximators": space.approximators, "params": space.params}
        request = {"version": VERSION, "profile": profile.values(), **limits, **restrictions}
        answer = self._ask("v1/rankings", request, _ANSWER_SECONDS)
        try:
            return Ranking.from_data(answer)
        except LookupError, TypeError, ValueError:
            raise ServerError(f"The server at {self._url} did not answer with a ranking.") from None

    def _ask(self, path: str, body: dict[str, Any] | None, seconds: float) -> dict[str, Any]:
        try:
            with requests.Session() as session:
                session.trust_env, timeout = not local_host(self._address), (_CONNECT_SECONDS, seconds)
                response = session.request(
                    "POST" if body else "GET", f"{self._address}/{path}", json=body, timeout=timeout
                )
            answer = dict(response.json())
        except OSError, ValueError, TypeError:
            raise ServerError(f"No `advisor serve` answers at {self._url}.") from None
        if response.status_code == 422:
            raise InputError(str(answer.get("detail")))
        if not response.ok:
            raise ServerError(f"The server at {self._url} answered {response.status_code}: {answer.get('detail')}")
        return answer
