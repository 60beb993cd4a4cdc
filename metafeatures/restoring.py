"""Getting back to an exact state, through a copy or a replay. Either is checked before it is trusted."""

import numpy as np

from metafeatures.protocol import Allowance, Array, Probeable
from metafeatures.walking import Anchor, Walk, action_stream, random_action

REWARD, TERMINATED, TRUNCATED = -3, -2, -1  # the columns of an outcome after its observation
_CHECK_STEPS = 4
_MOST_REPLAY_STEPS = 30_000


class OutOfAllowanceError(Exception):
    pass


class Restorer:
    """Steps a task within an allowance, and restores its `anchors` by `method`, which is None if nothing works."""

    def __init__(self, task: Probeable, allowance: Allowance) -> None:
        self.task, self.allowance = task, allowance
        self.method: str | None = None
        self.anchors: list[Anchor] = []

    def choose_method(self, walk: Walk, rng: np.random.Generator, count: int, restores: int) -> None:
        """For up to `count` anchors, to be restored about `restores` times in all."""
        copied = [anchor for anchor in walk.anchors if anchor.saved is not None]
        depth = max(2 * _MOST_REPLAY_STEPS // restores, 1)  # a replay pays for every step up to its anchor
        early = [Anchor(episode.seed, step) for episode in walk.episodes for step in range(min(episode.length, depth))]
        methods = [
            ("copies", copied[: count if self.task.cheap_to_copy else count // 3]),
            ("replay", [early[i] for i in rng.choice(len(early), count)]),
        ]
        for method, anchors in methods if self.task.cheap_to_copy else reversed(methods):
            if anchors and all(map(self._is_exact, anchors[:3])):
                self.method, self.anchors = method, anchors
                return

    def step(self, action: Array) -> Array:
        if self.allowance.exhausted:
            raise OutOfAllowanceError
        self.allowance.spend(1)
        observation, *rest = self.task.step(action)
        return np.concatenate([observation, rest])

    def restore(self, anchor: Anchor) -> Array:
        """Return the observation there."""
        if anchor.saved is not None:
            self.task.load(anchor.saved)
            return anchor.observation
        # Actions are drawn under the mask as it is now, so they stay legal where the episode does not repeat.
        rng, observation = action_stream(anchor.seed), self.task.reset(anchor.seed)
        for _ in range(anchor.step):
            outcome = self.step(random_action(self.task, rng))
            if outcome[TERMINATED:].any():
                return self.task.reset(anchor.seed)
            observation = outcome[:REWARD]
        return observation

    def successor(self, anchor: Anchor) -> Anchor | None:
        """The state one random step on, or None if the episode ends there."""
        if anchor.saved is None:
            rng, _ = action_stream(anchor.seed), self.task.reset(anchor.seed)
            ends = any(self.step(random_action(self.task, rng))[TERMINATED:].any() for _ in range(anchor.step + 1))
            return None if ends else Anchor(anchor.seed, anchor.step + 1)
        self.restore(anchor)
        outcome = self.step(random_action(self.task, action_stream(anchor.seed + anchor.step)))
        saved = None if outcome[TERMINATED:].any() else self.task.save()
        return None if saved is None else Anchor(anchor.seed, anchor.step + 1, saved, outcome[:REWARD])

    def play(self, seed: int, steps: int, first: Array | None = None) -> Array:
        """Outcomes of random play whose actions and noise both follow from `seed`."""
        self.task.reseed(seed)
        rng = action_stream(seed) if first is None or steps > 1 else None
        outcomes = [] if first is None else [self.step(first)]
        while rng and len(outcomes) < steps and not (outcomes and outcomes[-1][TERMINATED:].any()):
            outcomes.append(self.step(random_action(self.task, rng)))
        return np.array(outcomes)

    def _is_exact(self, anchor: Anchor) -> bool:
        """Whether the same actions and noise lead the same way each time, and a copy goes as its original does."""
        if anchor.saved is None:
            self.restore(anchor)
        else:
            self.restore(Anchor(anchor.seed, _CHECK_STEPS))
            anchor = anchor._replace(saved=self.task.save())
            if anchor.saved is None:
                return False
        original = self.play(0, _CHECK_STEPS)
        try:
            for _ in range(2):
                self.restore(anchor)
                if not np.array_equal(original, self.play(0, _CHECK_STEPS)):
                    return False
        except Exception as error:
            if anchor.saved is None or isinstance(error, OutOfAllowanceError):
                raise
            return False  # the original took these very steps, so the copy is at fault
        return True
