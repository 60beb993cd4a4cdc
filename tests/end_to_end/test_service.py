import json
from contextlib import suppress

import psutil
import pytest
import requests
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

import advisor
from advisor.errors import ServerError
from advisor.service import MOST_BYTES
from advisor.tuning import remote_advice
from tests.processes import finish, free_port, serving, start, until
from tests.support import command_json

PROFILE = {"state_dimension": 2, "input_count": 2, "action_dimension": 1, "continuous_actions": 0}
PROFILE |= {"action_values": 3, "action_bits": 1.6, "step_seconds": 1e-5}
DEEP = "[" * 20_000 + "]" * 20_000
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def url():
    address = f"http://127.0.0.1:{(port := free_port())}"

    def answers():
        with suppress(OSError):
            return requests.get(f"{address}/health", timeout=1).ok

    with serving("advisor", "serve", "--port", port) as server:
        until(answers)
        sockets = psutil.Process(server.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        yield address


def post(url, body):
    data = body if isinstance(body, bytes) else json.dumps(body)
    return requests.post(f"{url}/v1/rankings", data, headers={"content-type": "application/json"}, timeout=30)


def test_the_server_ranks_as_this_process_does(url):
    options = {"steps": 50_000, "learner": ["sarsa", "ppo"], "params": {"gamma": "0.9..0.97"}}
    remote, local = (advisor.recommend("MountainCar", server=server, **options) for server in (url, None))
    assert remote.to_data() == local.to_data() and len(remote) > 5
    assert post(url, command_json("probe", "--env", "FrozenLake")).json()["ranking"][0]["score"] > 0.5
    assert requests.get(f"{url}/v1/catalogue").json()["learners"] == command_json("list", "learners")


def test_a_search_gets_its_ranking_there_and_a_missing_server_is_named_before_the_work(url, monkeypatch):
    assert advisor.autotune("FrozenLake", steps=20_000, server=url, learner="sarsa", workers=1, track=False).policy
    absent = f"http://127.0.0.1:{free_port()}"
    assert absent in finish(start("recommend", "--env", "FrozenLake", "--server", absent, "--no-tune"), 1)
    with pytest.raises(advisor.InputError, match="cannot run on this task"):
        advisor.recommend("MountainCar", approximator="table", server=url)
    monkeypatch.setattr(remote_advice, "VERSION", "0.0.1")
    with pytest.raises(ServerError, match=r"this is 0\.0\.1"):
        advisor.recommend("FrozenLake", server=url)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 422, "JSON"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b"[" * 30_000, 422, "JSON"),
        (b"[" * 30_000 + b"]" * 30_000, 422, "body"),
        (json.dumps({"profile": PROFILE, "params": {"a": "?"}}).replace('"?"', DEEP).encode(), 422, "params"),
        (
            json.dumps({"profile": PROFILE | {"notes": {"a": "?"}}, "learners": ["x"]}).replace('"?"', DEEP).encode(),
            422,
            "x",
        ),
        (b" " * (MOST_BYTES + 1), 413, "at most"),
        ({"profile": PROFILE, "version": "\ud800"}, 409, "runs rl-advisor"),
        ({"profile": PROFILE, "version": "99"}, 409, "99"),
        ({"profile": PROFILE | {"entropy": float("nan")}}, 422, "entropy"),
        ({"profile": PROFILE | {"colour": 1}}, 422, "colour"),
        ({"profile": PROFILE | {"action_values": 0}}, 422, "action"),
        ({"profile": PROFILE, "learners": ["sarza"]}, 422, "sarsa"),
        ({"profile": PROFILE, "params": {"alpha": "3..1"}}, 422, "empty"),
        ({"profile": PROFILE, "params": {"net_arch": [10**400]}}, 422, "net_arch"),
        ({"profile": PROFILE, "params": {"alpha": "1..1e999"}}, 422, "alpha"),
        ({"profile": PROFILE, "params": {"net_arch": "1..2"}}, 422, "net_arch"),
        ({"profile": PROFILE, "params": {"scaling": "1..2"}}, 422, "scaling"),
        ({"env": "evil.py:Env"}, 422, "profile"),
    ],
    ids=range(19),
)
def test_a_bad_request_is_told_its_cause(url, body, status, cause):
    answer = post(url, body)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def test_no_request_drawn_from_the_schema_or_from_beside_it_gives_a_server_error(url):
    schemas = requests.get(f"{url}/openapi.json").json()["components"]
    valid = {name: from_schema(schemas["schemas"][name] | {"components": schemas}) for name in schemas["schemas"]}
    parameters = sorted({name for pair in ("sarsa tiles", "ppo mlp") for name in advisor.Design(*pair.split()).params})

    def spoilt(name, whole):
        changes = st.dictionaries(st.sampled_from(sorted(schemas["schemas"][name]["properties"])), ANY_JSON, max_size=1)
        return changes.map(lambda change: whole | change)

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(
        valid["RankingRequest"]
        | st.builds(dict, profile=valid["Profile"] | spoilt("Profile", PROFILE))
        | st.builds(dict, profile=st.just(PROFILE), params=st.dictionaries(st.sampled_from(parameters), ANY_JSON))
        | spoilt("RankingRequest", {"profile": PROFILE})
    )
    def ask(body):
        answer = post(url, body)
        assert answer.status_code in (200, 409, 422) and answer.json(), answer.text

    ask()
    assert requests.post(f"{url}/v2/rankings", json={}).status_code == 404
    assert requests.post(f"{url}/v1/rankings", iter([b"{}"])).status_code == 411
