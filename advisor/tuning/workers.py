"""Where jobs run. Processes keep a crash or a hang of the environment from taking the run with it."""

import pickle
import re
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from copy import deepcopy
from typing import Any, Self

from loky import cpu_count

from advisor.checks import whole_number
from advisor.errors import BrokenEnvironmentError, InputError
from advisor.learners import LEARNERS
from advisor.tasks.blame import is_ours
from advisor.tasks.source import Source
from advisor.trials.design import Design
from advisor.tuning.cluster import Cluster
from advisor.tuning.processes import Death, DeathError, Processes
from advisor.tuning.shipping import CannotShipError, Shipment
from advisor.tuning.worker import Job, Workbench, compile_designs, compile_hosting, run_in_worker, sheltered
from advisor.watchdog import hang_message


class CrashError(BrokenEnvironmentError):
    """One job ended its process each time that it was tried. Others may still do well."""


def hire(wanted: int | None, scheduler: str | None = None) -> Workers:
    """By default one for each core here, up to 8, or all that a cluster has."""
    count = None if wanted is None else whole_number("workers", wanted, 1)
    return Workers(count or min(cpu_count(), 8)) if scheduler is None else Workers(count, Cluster(scheduler))


class Workers:
    """`count=0` runs jobs in this process, as happens anyway when the environment cannot be sent to another."""

    def __init__(self, count: int | None, cluster: Cluster | None = None) -> None:
        self._executor, self._most = cluster or (Processes(count) if count else None), count
        self.count = count or self.present  # as at the start: a plan in steps must not depend on who comes or goes
        self.on_post: Callable[[Any], object] = str
        self._workbench = Workbench(lambda message: self.on_post(deepcopy(message)))
        self._shipped: dict[int, tuple[Source, Shipment]] = {}
        self._notes, self._deaths = list[str](), list[Death]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_executor()
        with sheltered(), suppress(BrokenEnvironmentError):
            self._workbench.close()

    @property
    def present(self) -> int:
        return min(self._executor.count, self._most or self._executor.count) if self._executor else 1

    @property
    def are_elsewhere(self) -> bool:
        """If not, a job works on the caller's own objects."""
        return self._executor is not None

    @property
    def notes(self) -> list[str]:
        if not self._deaths:
            return self._notes
        cause = self._crash_message(self._deaths[-1])
        return [*self._notes, f"A worker died {len(self._deaths)} time(s), and its work was repeated. {cause}"]

    def open(self, source: Source) -> None:
        """Make the environment, and compile for it once rather than in every worker."""
        try:
            self.call(source, compile_hosting)
        except CannotShipError as error:
            cause = f"The environment cannot be sent to other processes ({error})"
            if isinstance(self._executor, Cluster):
                raise InputError(f"{cause}. On a cluster, pass a class or a factory.") from None
            self._stop_executor()
            self.count = 1
            self._notes.append(f"{cause}, so one worker ran in this process. Pass a class or a factory to use more.")
            self.call(source, compile_hosting)

    def compile(self, source: Source, designs: list[Design]) -> None:
        """Each learner's loop in one worker, side by side. The others then find it in the cache, if they share one."""
        by_loop: dict[Any, list[Design]] = {}
        for design in designs:
            by_loop.setdefault(LEARNERS[design.learner].kernels[0], []).append(design)
        for future in [self.submit(source, compile_designs, group) for group in by_loop.values()]:
            self.result(future)
        loading = []
        if self._executor:
            loading = self._executor.submit_to_each(run_in_worker, self._ship(source), compile_designs, (designs,))
        for design in designs:  # a trial that arrives here brings the addresses of its kernels
            design.compile(libraries=False)
        for future in loading:
            self.result(future)

    def call(self, source: Source, job: Job, *arguments: Any) -> Any:
        return self.result(self.submit(source, job, *arguments))

    def submit(self, source: Source, job: Job, *arguments: Any) -> Future[Any]:
        self._timeout = source.step_timeout
        if self._executor:
            return self._executor.submit(run_in_worker, self._ship(source), job, arguments)
        future: Future[Any] = Future()
        with sheltered():
            future.set_result(self._workbench.run(source, job, arguments))
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except DeathError as error:
            death: Death = error.args[0]
        if death.is_hang:
            raise BrokenEnvironmentError(hang_message(self._timeout) + _users_lines(death, "It hung here"))
        raise (BrokenEnvironmentError if death.is_hopeless else CrashError)(self._crash_message(death))

    def deliver_posts(self) -> None:
        for message in map(pickle.loads, self._executor.collect() if self._executor else ()):
            (self._deaths.append if isinstance(message, Death) else self.on_post)(message)

    def _ship(self, source: Source) -> Shipment:
        if id(source) not in self._shipped:
            self._shipped[id(source)] = source, Shipment.of(source, with_files=isinstance(self._executor, Cluster))
        return self._shipped[id(source)][1]

    @staticmethod
    def _crash_message(death: Death) -> str:
        cause = f"The environment crashed its process ({death.ending}), or the system killed it."
        return cause + _users_lines(death, "It was here")

    def _stop_executor(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown()


def _users_lines(death: Death, lead: str) -> str:
    job = death.stack.rpartition(" in run_in_worker")[0].rpartition("\n\n")[2]  # the innermost call comes first
    stack = re.findall(r'^  File "(.*)", (line .*)$', job, re.MULTILINE)
    lines = "".join(f'\n  File "{file}", {place}' for file, place in reversed(stack) if not is_ours(file))
    return lines and f" {lead}:{lines}"
