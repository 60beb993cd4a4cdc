"""The folder of a run: one run at a time, and never over an earlier result."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from advisor.errors import InputError
from advisor.files import DRAFT, replacing, writing

DESIGN_FILE, POLICY_FILE, RESULT_FILE = "design.yaml", "policy.npz", "result.json"
REPORT_FILE = "report.html"
TRIALS_FILE, SEARCH_FILE, EVENTS_FILE, CHECKPOINTS = "trials.jsonl", "search.json", "events.jsonl", "checkpoints"
_RUNS, _LOCK = Path("runs"), ".lock"
_LEAST_FREE_BYTES = 20e6


@contextmanager
def results_folder(out: Path | None, env: str, *, resume: bool = False) -> Iterator[Path]:
    """By default runs/<env>-<time>, which is removed if it stays empty, or the latest of those to resume."""
    folder = out or (_latest_folder(env) if resume else _new_folder(env))
    try:
        with claimed(folder):
            if not (resume and (folder / SEARCH_FILE).exists()):
                _require_no_result(folder)
            yield folder
    finally:
        if out is None and not any(path.name != _LOCK for path in folder.iterdir()):
            shutil.rmtree(folder)
            with suppress(OSError):
                _RUNS.rmdir()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Fails before the work if nothing could be written. The system lifts the lock when its holder dies."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            require_room(folder)
            lock.acquire()
    except Timeout:
        raise InputError(f"Another run is using {folder}. Choose another folder, or wait for it.") from None
    try:
        for draft in [*folder.glob(f".*{DRAFT}"), *folder.glob(f"*/.*{DRAFT}")]:  # of a run that was killed
            draft.unlink()
        yield
    finally:
        lock.release()


def require_room(folder: Path) -> None:
    if (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
        raise OSError(f"Cannot write {folder}: its disk is full ({free / 1e6:.0f} MB are free).")


def _require_no_result(folder: Path) -> None:
    for name in (SEARCH_FILE, EVENTS_FILE, DESIGN_FILE, POLICY_FILE, TRIALS_FILE, RESULT_FILE, REPORT_FILE):
        if (folder / name).exists():
            remedy = "Go on with its search with --resume, or choose" if name == SEARCH_FILE else "Choose"
            raise InputError(f"{folder} already holds a result ({name}). {remedy} another folder.")


def copy_result(folder: Path, into: Path) -> None:
    for name in (DESIGN_FILE, POLICY_FILE, RESULT_FILE, REPORT_FILE):
        if (folder / name).exists():
            with replacing(into / name) as file:
                file.write((folder / name).read_bytes())


def _stem(env: str) -> str:
    return re.sub(r"[^\w.-]+", "_", env.rpartition(":")[2].rpartition("/")[2])[:80]


def _new_folder(env: str) -> Path:
    """Made now, so that no other run can take it."""
    stem, copy = f"{_stem(env)}-{datetime.now():%Y%m%d-%H%M%S}", 1
    while True:
        folder = _RUNS / (stem if copy == 1 else f"{stem}-{copy}")
        try:
            with writing(folder):
                folder.mkdir(parents=True)
        except FileExistsError:
            if not _RUNS.is_dir():
                raise InputError(f"{_RUNS} is a file. Name a folder for the results, with --out.") from None
            copy += 1
        else:
            return folder


def _latest_folder(env: str) -> Path:
    if not (searches := list(_RUNS.glob(f"{_stem(env)}-????????-??????*/{SEARCH_FILE}"))):
        raise InputError(f"There is no search of {env} in {_RUNS} to resume. Name its folder with --out.")
    return max(search.parent for search in searches)
