"""One trial on several cores. The leader alone watches the budget, and the others train for as long as it does."""

from contextlib import suppress
from pathlib import Path

from advisor.designs.design import Design
from advisor.execution.teams import TeamFolder
from advisor.learners.team import ALONE, room_for_scales
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training import checkpoints
from advisor.training.trial import Trial
from metafeatures import Allowance

_LOOK_SECONDS = 0.25


def set_workers(folder: TeamFolder, trial: Trial, count: int) -> None:
    """At any point of its training. Episodes under way are cut, and the new workers start as copies of this one."""
    assert trial.learning
    trial.join(ALONE)
    folder.form(count, checkpoints.dump(trial))
    trial.join(folder.team(0, room_for_scales(trial.learning[0])), folder)


def assist(handle: EnvHandle, task: Task, design: Design, *, folder: Path, rank: int) -> None:
    """A job for each worker but the leader."""
    place = TeamFolder(folder)
    while place.await_next():
        trial = Trial(design, 0, 1)
        with suppress(FileNotFoundError):  # the leader has already formed the next team
            checkpoints.restore(trial, place.checkpoint())
            assert trial.learning
            team = place.team(rank, room_for_scales(trial.learning[0]))
            if rank < team.size:
                trial.join(team, place)
        while trial.team.size > 1 and place.is_current:
            if trial.diverged:
                return
            trial.train(handle, task, Allowance(seconds=_LOOK_SECONDS))
