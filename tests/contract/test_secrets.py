"""No password or token is stored or shown, and nothing is uploaded but what we wrote."""

import shutil
import zipfile
from pathlib import Path

import pytest

import advisor
from advisor import Design, InputError
from advisor.credentials import without_secrets
from advisor.envs.arguments import parse_argument
from advisor.errors import ServerError
from advisor.tracking.store import Store
from tests import shop
from tests.processes import free_port
from tests.support import command

PASSWORD = "hunter2#x"


@pytest.mark.parametrize(
    "arguments",
    [
        *({name: "hunter2"} for name in ("password", "DB_PASS", "apiKey", "api_key", "authToken", "client_secret")),
        {"password": 12345678},
        {"openai_key": "hunter2-0123456789abcdef"},
        {"db": {"host": "h", "pwd": "hunter2"}},
        {"auth": ("me", "hunter2")},
        {"headers": [{"Authorization": "Bearer hunter2"}, "Authorization: Bearer hunter2"]},
        *({"url": f"postgresql://me:a{sign}hunter2@host/db"} for sign in "#/?@:"),
        {"url": "https://hunter2@host/repo"},
        {"url": "https://host/data?year=1&access_token=hunter2"},
        {"connection": "Server=h;Uid=me;Pwd=hunter2;"},
    ],
)
def test_a_secret_is_found(arguments):
    assert "hunter2" not in (shown := str(without_secrets(arguments))) and "12345678" not in shown


def test_what_only_looks_like_a_secret_stays():
    arguments = {"max_tokens": 5, "token_reward": 0.5, "has_key": True, "obs_key": "pixels", "author": "me"}
    arguments |= {"passengers": 3, "tokenizer": "bert", "url": "https://host/a@b?year=1"}
    assert without_secrets(arguments) == arguments


@pytest.mark.parametrize("text", ["01234", "no", "a #b", "*x", "[x", "1e3"])
def test_a_password_arrives_as_typed(text):
    assert parse_argument("password", text) == text


def test_a_run_holds_no_secret_and_no_stray_file_and_asks_for_the_secret_again(ready_store):
    shutil.copy(shop.__file__, "shop.py")
    for name in ("pyproject.toml", "uv.lock", ".python-version"):
        Path(name).write_text("# hunter2\n")
    secrets = "--env-kwargs", f"password={PASSWORD}", "--env-kwargs", f"db=mysql://me:{PASSWORD}@host/db"
    search = "recommend", "--env", "shop.py:Locked", "--steps", 20_000, "--learner", "sarsa", "--workers", 1
    done = command(*search, "--out", "out", *secrets)
    assert done.returncode == 0 and "password=***" in done.stdout and "hunter2" not in done.stdout + done.stderr
    written = [Path("mlflow.db"), *Path("out").rglob("*.*"), *Path("mlruns").rglob("*.*")]
    assert any(path.name == "policy_model.py" for path in written)
    for path in filter(Path.is_file, written):
        content = zipfile.ZipFile(path).read("header.npy") if path.suffix == ".npz" else path.read_bytes()
        assert b"hunter2" not in content, path

    with pytest.raises(InputError, match=r"password is secret.*--env-kwargs password="):
        advisor.train("out/design.yaml")
    with pytest.raises(InputError, match="db is secret"):
        advisor.evaluate("out/policy.npz", "shop.py:Locked", env_kwargs={"password": PASSWORD})
    given = {"password": PASSWORD, "db": f"mysql://me:{PASSWORD}@host/db"}
    assert advisor.train("out/design.yaml", env_kwargs=given).recipe == advisor.load("out/policy.npz").recipe


def test_errors_and_scripts_hold_no_secret(monkeypatch):
    for env in (shop.Locked, "CartPole"):
        with pytest.raises(InputError, match=r"\*\*\*") as caught:
            advisor.probe(env, env_kwargs=dict.fromkeys(["password"], "wrong" * 2))
        assert "wrongwrong" not in str(caught.value) and caught.value.__context__ is None
    script = advisor.export(Design("ppo", "mlp"), f"{shop.__file__}:Locked", env_kwargs={"password": PASSWORD})
    monkeypatch.setenv("PASSWORD", PASSWORD)
    exec(script, names := {"__name__": "script"})
    assert "hunter2" not in script and names["make_env"]().reset()


@pytest.mark.parametrize("sign", "#/?@ ")
def test_an_address_is_shown_without_its_password(monkeypatch, sign):
    place = f"me:hunter2{sign}hunter2@127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql://{place}/runs")
    for attempt in (Store.chosen().require_ready, lambda: advisor.recommend("CartPole", server=f"http://{place}")):
        with pytest.raises(ServerError, match=r"me:\*\*\*@127") as caught:
            attempt()
        assert "hunter2" not in str(caught.value)
