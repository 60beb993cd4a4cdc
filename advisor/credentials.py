"""Passwords and tokens: finding them in arguments and addresses, so that none is stored or shown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

_IN_A_WORD = re.compile(r"passw|passphrase|passcode|pwd|secret|credential|token$|apikey|accesskey|privatekey")
_WORDS = {
    "pass",
    "pw",
    "auth",
    "authorization",
    "authorisation",
    "bearer",
    "cookie",
    "creds",
    "jwt",
    "sig",
    "signature",
}
_KINDS_OF_KEY = {"access", "account", "api", "app", "client", "licence", "license", "private", "session", "signing"}
_SHORTEST_KEY = 16  # `obs_key=pixels` names an entry, and a longer text with digits is taken for a secret
# Up to the last @, since a password may hold any of / ? # @. Without a password, a path may hold an @ too.
_USER_INFO = re.compile(r"(?<=://)(?:(?P<user>[^\s:/]*):(?P<password>\S*)|(?P<token>[^\s:/]+))(?=@)")
_SETTING = re.compile(r"""(?P<name>[\w.-]{1,64})(?:\s?=\s?|: (?:Bearer |Basic )?)(?P<value>'[^']*'|"[^"]*"|[^&;\s]+)""")


def is_secret(name: object, value: Any) -> bool:
    """By its name. Where that only begins like a secret's, as `token_reward` does, a number is none."""
    if value is None or isinstance(value, bool):
        return False
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower())
    telling = [bool(_IN_A_WORD.search(word)) or word in _WORDS for word in words]
    if words[-1:] == ["key"]:
        looks_random = isinstance(value, str) and len(value) >= _SHORTEST_KEY and bool(re.search(r"\d", value))
        return any(telling) or looks_random or not _KINDS_OF_KEY.isdisjoint(words)
    if isinstance(value, str | bytes):
        return any(telling)
    return any(telling[-1:])


def without_secrets(value: Any, name: object = "") -> Any:
    """A copy of arguments at any depth, with HIDDEN in place of each secret."""
    if is_secret(name, value):
        return HIDDEN
    if isinstance(value, str):
        return _SETTING.sub(_hide_setting, without_user_info(value))
    if isinstance(value, Mapping):
        return {key: without_secrets(member, key) for key, member in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(without_secrets, value))
    return value


def secrets_in(value: Any, name: object = "") -> Iterator[str]:
    """The text of all that `without_secrets` hides."""
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from secrets_in(member, name if is_secret(name, value) else key)
    elif isinstance(value, list | tuple):
        for member in value:
            yield from secrets_in(member, name if is_secret(name, value) else "")
    elif is_secret(name, value):
        yield str(value)
    elif isinstance(value, str):
        for found in _USER_INFO.finditer(value):
            secret = found["password"] or found["user"] or found["token"] or ""
            yield from (secret, unquote(secret))
        yield from (found["value"] for found in _SETTING.finditer(value) if _hide_setting(found) != found[0])


def scrubbed(text: str, holder: Any) -> str:
    """Someone else's message, without the secrets of `holder`, which it may quote."""
    for secret in sorted(filter(None, secrets_in(holder)), key=len, reverse=True):
        for form in (repr(secret)[1:-1], secret):
            text = re.sub(re.escape(form) if len(form) > 3 else rf"(?<!\w){re.escape(form)}(?!\w)", HIDDEN, text)
    return text


def without_user_info(text: str) -> str:
    return _USER_INFO.sub(lambda found: f"{found['user']}:{HIDDEN}" if found["password"] else HIDDEN, text)


def with_quoted_password(uri: str) -> str:
    """Parsers would take a / ? or # in the password for the end of the host."""
    found = re.fullmatch(r"(?s)([\w+.-]+://[^:/]*:)(.*)(@[^@]*)", uri)
    return found[1] + quote(unquote(found[2]), safe="") + found[3] if found else uri


def _hide_setting(found: re.Match[str]) -> str:
    """In a query, a connection string or a header."""
    value = found["value"]
    if is_secret(found["name"], float(value) if re.fullmatch(r"\d+\.?\d*", value) else value):
        return found[0].removesuffix(value) + HIDDEN
    return found[0]
