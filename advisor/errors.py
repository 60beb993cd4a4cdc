"""The errors that users see as one message."""

from collections.abc import Iterable
from difflib import get_close_matches

from advisor.credentials import without_user_info


class InputError(ValueError):
    """The user's input is at fault. The command exits with status 2."""

    def __init__(self, message: str) -> None:
        super().__init__(without_user_info(str(message)))


class BrokenEnvironmentError(InputError):
    """The user's environment misbehaved: never a learner's fault, and never passed over."""


class ServerError(OSError):
    """A tracking store or a cluster failed. The command exits with status 1."""

    def __init__(self, message: str) -> None:
        super().__init__(without_user_info(message))


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest valid choices."""
    spellings = {choice.lower(): choice for choice in known}
    nearest = [spellings[match] for match in get_close_matches(str(name)[:200].lower(), spellings, n=3, cutoff=0.6)]
    message = f"Unknown {kind} {name!r:.200}."
    if nearest:
        message += f" Did you mean {' or '.join(nearest)}?"
    if 0 < len(spellings) <= 30:
        message += f" Choose from: {', '.join(spellings.values())}."
    return InputError(message)
