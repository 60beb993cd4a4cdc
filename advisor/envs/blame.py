"""Show an environment's own failure in the user's own lines."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from advisor.errors import BrokenEnvironmentError, InputError
from advisor.watchdog import HangError, is_ours

FAILURES = (Exception, SystemExit, HangError)

_ENVIRONMENT = "The environment"


def is_users(filename: str) -> bool:
    return not (is_ours(filename) or filename.startswith("<frozen"))


def raised(error: BaseException, when: str, subject: str = _ENVIRONMENT) -> BrokenEnvironmentError:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    lines = "".join(traceback.format_list(frames[-8:]))
    if isinstance(error, HangError):
        return BrokenEnvironmentError(f"{error} It hung {when}:\n{lines}".rstrip())
    cause = "".join(traceback.format_exception_only(error))
    return BrokenEnvironmentError(f"{subject} raised {type(error).__name__} {when}:\n{lines}{cause}".rstrip())


@contextmanager
def users_code(when: str, subject: str = _ENVIRONMENT) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FAILURES as error:
        raise raised(error, when, subject) from None
