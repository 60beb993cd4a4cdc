"""What a search keeps: its events, checkpoints and policies, in memory and, if it has one, in its folder.

Files are written before the events that name them, and deleted after those that end their use. So a kill at any
moment leaves a log from which the search can go on.
"""

from contextlib import suppress
from pathlib import Path

from advisor.envs.spec import EnvSpec
from advisor.errors import InputError
from advisor.files import append_lines, replacing
from advisor.interrupts import uninterrupted
from advisor.policies.file import write_policy
from advisor.policies.policy import Policy, load
from advisor.training import checkpoints
from advisor.training.stored_task import attributed
from advisor.tuning import event_log, events, trial_log
from advisor.tuning.events import Event, PolicyKey
from advisor.tuning.folders import CHECKPOINTS, EVENTS_FILE, POLICY_FILE, TRIALS_FILE
from advisor.tuning.state import State

_TRIAL, _POLICY = ".trial", ".npz"


class RunStore:
    def __init__(self, state: State, env_spec: EnvSpec, folder: Path | None) -> None:
        self.state, self.folder, self.env_spec = state, folder, env_spec
        self.checkpoints: dict[PolicyKey, bytes] = {}
        self.policies: dict[PolicyKey, Policy] = {}
        self._unwritten: list[tuple[Event, float]] = []
        self._written: dict[Path, object] = {}  # each file in checkpoints/, with what it holds
        self._records_written = 0
        self._best_written: PolicyKey | None = None

    def record(self, event: Event, seconds: float) -> None:
        with uninterrupted():
            self.state.apply(event, seconds)
            self._unwritten.append((event, seconds))

    def best(self) -> PolicyKey | None:
        """The selected policy or, before there is one in this round, that of the best validation."""
        state, leaders = self.state, self.state.by_score()
        if state.incumbent and (events.Select in state.ending or not leaders):
            return state.incumbent
        if state.incumbent and state.trials[state.incumbent[0]].score >= leaders[0].score:
            return state.incumbent
        return (leaders[0].number, leaders[0].policy_steps) if leaders else None

    def flush(self) -> None:
        with uninterrupted():
            self._forget_unneeded()
            if self.folder:
                self._write(self.folder)
            self._unwritten.clear()

    def read_files(self) -> list[events.Lost]:
        """Of a search whose log has been replayed. Return what cannot be read."""
        assert self.folder
        (needed_checkpoints, needed_policies), lost = self._needed(), []
        for key in needed_checkpoints:
            path = self._path(key, _TRIAL)
            if path.exists() and checkpoints.is_whole(content := path.read_bytes(), self.state.trials[key[0]].design):
                self.checkpoints[key] = self._written[path] = content
            elif self.state.trials[key[0]].has_checkpoint:
                lost.append(events.Lost(key[0], checkpoint=True, policy=False))
        for path in (self.folder / CHECKPOINTS).glob(f"*-*{_POLICY}"):
            with suppress(InputError, ValueError):
                number, steps = map(int, path.stem.split("-"))
                self.policies[number, steps] = self._written[path] = load(path)
        for key in needed_policies - self.policies.keys() - self.checkpoints.keys():
            lost.append(events.Lost(key[0], checkpoint=False, policy=True))
        return lost

    def _needed(self) -> tuple[set[PolicyKey], set[PolicyKey]]:
        """Checkpoints and policies."""
        state = self.state
        winner = [state.trials[state.incumbent[0]]] if state.incumbent else []
        paused = {(trial.number, trial.measured.steps) for trial in (*state.open.values(), *winner)}
        best = {(trial.number, trial.policy_steps) for trial in state.with_policy.values()}
        return paused, best | ({state.incumbent} if state.incumbent else set())

    def _forget_unneeded(self) -> None:
        """An open trial keeps all of its policies that are newer than its events."""
        (paused, best), open_trials = self._needed(), self.state.open
        self.checkpoints = {key: each for key, each in self.checkpoints.items() if key in paused}
        self.policies = {
            key: each
            for key, each in self.policies.items()
            if key in best or (key[0] in open_trials and key[1] >= open_trials[key[0]].measured.steps - 1)
        }

    def _write(self, folder: Path) -> None:
        held: dict[Path, object] = {self._path(key, _POLICY): each for key, each in self.policies.items()}
        held |= {self._path(key, _TRIAL): each for key, each in self.checkpoints.items()}
        for path, each in held.items():
            if self._written.get(path) is each:
                continue
            if isinstance(each, Policy):
                write_policy(path, each.description, compressed=False)
            elif isinstance(each, bytes):
                with replacing(path) as file:
                    file.write(each)
        self._written = held
        if self._unwritten:
            event_log.append(folder / EVENTS_FILE, self._unwritten)
            self._unwritten.clear()
        for path in (folder / CHECKPOINTS).glob("*"):
            if path not in held:
                path.unlink()
        self._write_records(folder / TRIALS_FILE)
        if (best := self.best()) != self._best_written and best in self.policies:
            attributed(self.policies[best], self.env_spec).save(folder / POLICY_FILE)
            self._best_written = best

    def _write_records(self, path: Path) -> None:
        """The first time all of them, since a kill may have left the file behind the events."""
        if not (lines := trial_log.lines_of(self.state.records[self._records_written :])):
            return
        if self._records_written:
            append_lines(path, lines)
        else:
            with replacing(path) as file:
                file.write("".join(f"{line}\n" for line in lines).encode())
        self._records_written = len(self.state.records)

    def _path(self, key: PolicyKey, suffix: str) -> Path:
        assert self.folder
        return self.folder / CHECKPOINTS / f"{key[0]}-{key[1]}{suffix}"
