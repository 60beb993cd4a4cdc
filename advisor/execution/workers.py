"""Where jobs run. Processes keep a crash or a hang of the environment from taking the run with it."""

import shutil
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Self

from loky import cpu_count

from advisor.errors import BrokenEnvironmentError, InputError
from advisor.execution.processes import Death, DeathError, Processes
from advisor.memory import PROCESS_BYTES, memory_limit
from advisor.watchdog import hang_message, job_stack
lazy from advisor.designs.design import Design
lazy from advisor.envs.blame import is_users
lazy from advisor.envs.spec import EnvSpec
lazy from advisor.execution.cluster import Cluster
lazy from advisor.execution.shipping import CannotShipError, Shipment
lazy from advisor.execution.teams import TeamFolder
lazy from advisor.execution.worker import (
    Job,
    JobRunner,
    compile_all,
    compile_designs,
    compile_hosting,
    compile_playing,
    isolated,
    run_in_worker,
    try_reset,
)
lazy from advisor.learners import LEARNERS


class CrashError(BrokenEnvironmentError):
    """One job ended its process each time that it was tried. Others may still do well."""


def start_workers(wanted: int | None, scheduler: str | None = None) -> Workers:
    """By default one for each core here, up to 8 and as the memory allows, or all that a cluster has."""
    if scheduler is not None:
        return Workers(wanted, Cluster(scheduler))
    return Workers(wanted or max(1, min(cpu_count(), 8, memory_limit() // PROCESS_BYTES - 1)))


class Workers:
    """`count=0` runs jobs in this process, as happens anyway when the environment cannot be sent to another."""

    def __init__(self, count: int | None, cluster: Cluster | None = None) -> None:
        self._executor, self._most = cluster or (Processes(count) if count else None), count
        self._is_cluster, self.allows_one_instance = cluster is not None, False
        self.count = count or self.present  # as at the start: a plan in steps must not depend on who comes or goes
        self._shipped: dict[int, tuple[EnvSpec, Shipment]] = {}
        self._stopping: threading.Thread | None = None
        self._notes, self._deaths = list[str](), list[Death]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_executor()
        if "_jobs" in vars(self):
            with isolated(), suppress(BrokenEnvironmentError):
                self._jobs.close()

    @cached_property
    def _jobs(self) -> JobRunner:
        return JobRunner()

    @property
    def present(self) -> int:
        return min(self._executor.count, self._most or self._executor.count) if self._executor else 1

    @property
    def allows_teams(self) -> bool:
        """They must share memory, and each needs a core, since they wait for each other all the time."""
        return isinstance(self._executor, Processes) and 1 < self.count <= cpu_count()

    @property
    def notes(self) -> list[str]:
        if self._executor:
            self._deaths += self._executor.take_deaths()
        if not self._deaths:
            return self._notes
        cause = self._crash_message(self._deaths[-1])
        return [*self._notes, f"A worker died {len(self._deaths)} time(s), and its work was repeated. {cause}"]

    def note_repeat(self, cause: str) -> None:
        self._notes.append(f"A worker died, and its work was repeated. {cause}")

    def dismiss(self) -> None:
        """No job follows, so the processes may end while the caller does something else."""
        if self._executor and not self._stopping:
            self._stopping = threading.Thread(target=self._executor.shutdown)
            self._stopping.start()

    def open(self, env_spec: EnvSpec) -> None:
        """Make the environment, and compile for it once rather than in every worker."""
        try:
            opening = self.submit(env_spec, compile_hosting)
            if self._executor and self.count > 1:  # in a worker that would be idle
                self._executor.submit(compile_playing)
            if not self.result(opening) and isinstance(self._executor, Processes) and self.count > 1:
                self._open_in_each(self._executor, env_spec)
        except CannotShipError as error:
            cause = f"The environment cannot be sent to other processes ({error})"
            if self._is_cluster:
                raise InputError(f"{cause}. On a cluster, pass a class or a factory.") from None
            self._stop_executor()
            self.count = 1
            self._notes.append(f"{cause}, so one worker ran in this process. Pass a class or a factory to use more.")
            self.call(env_spec, compile_hosting)

    def _open_in_each(self, processes: Processes, env_spec: EnvSpec) -> None:
        """Twice, since a new instance may also take the simulator from an earlier one."""
        try:
            for _ in range(2):
                for future in processes.submit_to_each(run_in_worker, self._ship(env_spec), try_reset, ()):
                    self.result(future)
        except InputError as error:
            self._stop_executor()
            self._executor, self.count, self.allows_one_instance = Processes(1), 1, True
            self.call(env_spec, compile_hosting)
            cause = str(error).splitlines()[-1].strip()
            self._notes.append(f"The environment allows only one instance, so one worker ran. A second gave: {cause}")

    def compile(self, env_spec: EnvSpec, designs: list[Design]) -> None:
        """Each learner's loop in one worker, side by side. The others then find it in the cache, if they share one."""
        by_loop: dict[Any, list[Design]] = {}
        for design in designs:
            by_loop.setdefault(LEARNERS[design.learner].kernels[0], []).append(design)
        jobs = [(compile_designs, group) for group in sorted(by_loop.values(), key=_has_networks, reverse=True)]
        for future in [self.submit(env_spec, *job) for job in jobs]:
            self.result(future)
        if self._executor:
            for future in self._executor.submit_to_each(run_in_worker, self._ship(env_spec), compile_all, (designs,)):
                self.result(future)

    def call(self, env_spec: EnvSpec, job: Job, *arguments: Any, **options: Any) -> Any:
        return self.result(self.submit(env_spec, job, *arguments, **options))

    def submit_together(self, env_spec: EnvSpec, jobs: list[Job]) -> Future[Any]:
        """A job for each worker, which is given the `folder` that they share. The result is the first job's.

        When one of them ends, all do. None is tried again, since it could not catch up with the others.
        """
        assert isinstance(self._executor, Processes)
        self._timeout, path = env_spec.step_timeout, self._executor.new_folder()
        folder, shipment = TeamFolder(path), self._ship(env_spec)
        futures = [self._executor.submit_once(run_in_worker, shipment, partial(job, folder=path), ()) for job in jobs]
        whole, ended, lock = Future[Any](), list[Future[Any]](), threading.Lock()

        def on_end(future: Future[Any]) -> None:
            folder.stop()
            with lock:
                ended.append(future)
                if len(ended) < len(futures):
                    return
            shutil.rmtree(path, ignore_errors=True)
            try:
                whole.set_result([each.result() for each in (*ended, futures[0])][-1])
            except BaseException as error:
                whole.set_exception(error)

        for future in futures:
            future.add_done_callback(on_end)
        return whole

    def submit(self, env_spec: EnvSpec, job: Job, *arguments: Any, **options: Any) -> Future[Any]:
        self._timeout, job = env_spec.step_timeout, partial(job, **options)
        if self._executor:
            return self._executor.submit(run_in_worker, self._ship(env_spec), job, arguments)
        future: Future[Any] = Future()
        with isolated():
            future.set_result(self._jobs.run(env_spec, job, arguments))
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except DeathError as error:
            death: Death = error.args[0]
        if death.is_hang:
            raise BrokenEnvironmentError(hang_message(self._timeout) + _users_lines(death, "It hung here"))
        raise (BrokenEnvironmentError if death.is_hopeless else CrashError)(self._crash_message(death))

    def _ship(self, env_spec: EnvSpec) -> Shipment:
        if id(env_spec) not in self._shipped:
            self._shipped[id(env_spec)] = (
                env_spec,
                Shipment.of(env_spec, with_files=self._is_cluster),
            )
        return self._shipped[id(env_spec)][1]

    @staticmethod
    def _crash_message(death: Death) -> str:
        cause = f"The environment crashed its process ({death.ending}), or the system killed it."
        return cause + _users_lines(death, "It was here")

    def _stop_executor(self) -> None:
        executor, self._executor = self._executor, None
        if self._stopping:
            self._stopping.join()
        elif executor:
            executor.shutdown()


def _has_networks(designs: list[Design]) -> bool:
    """Those take longest to compile, so they start first."""
    return "minibatch" in LEARNERS[designs[0].learner].needs


def _users_lines(death: Death, lead: str) -> str:
    stack = reversed(job_stack(death.stack))
    lines = "".join(f'\n  File "{file}", {place}' for file, place in stack if is_users(file))
    return lines and f" {lead}:{lines}"
