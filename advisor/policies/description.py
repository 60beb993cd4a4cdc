"""A policy as data. Its file, `predict` and evaluation all read this one description."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advisor.approximators import APPROXIMATORS
from advisor.data.dataset import Naming
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.kernels import Doubles, DoubleTable, Floats, Indices
from advisor.learners import LEARNERS
from advisor.learners.distributions import output_count
from advisor.policies.acting import Actor
from advisor.preprocessing.adapter import Interface


class Preprocessing(NamedTuple):
    """Of the observation's numbers. The rest follows from the scales and the design."""

    centre: Doubles
    gain: Doubles


class ApproximatorArrays(NamedTuple):
    weights: Floats
    constants: Floats
    layout: Indices


class Head(NamedTuple):
    """How outputs become an action. Without a grid, each part of the action has outputs of its own."""

    outputs: int
    grid: DoubleTable
    logged_actions: DoubleTable | None = None  # of a policy from a log: the grid's rows, exactly as they were logged


@dataclass(frozen=True, eq=False)
class Description:
    recipe: Recipe
    interface: Interface
    preprocessing: Preprocessing
    approximator: ApproximatorArrays
    head: Head
    naming: Naming | None = None  # of a policy from a log alone

    @classmethod
    def of(cls, recipe: Recipe, interface: Interface, actor: Actor, logged: DoubleTable | None = None) -> Description:
        """It shares the actor's arrays."""
        coder, model = actor.adapter.observations, actor.model
        arrays = ApproximatorArrays(model.weights, model.constants, model.layout)
        head = Head(len(actor.outputs), actor.adapter.decoder.grid, logged)
        return cls(recipe, interface, Preprocessing(coder.centre, coder.gain), arrays, head)

    def actor(self, blank: Actor | None = None) -> Actor:
        blank = blank or blank_actor(self.recipe.design, self.interface, self.head.grid)
        coder = blank.adapter.observations._replace(**self.preprocessing._asdict())
        model = blank.model._replace(**self.approximator._asdict())
        return blank._replace(adapter=blank.adapter._replace(observations=coder), model=model)


def blank_actor(design: Design, interface: Interface, grid: DoubleTable, most_weights: float = math.inf) -> Actor:
    """Of the right shape, and untrained."""
    approximator, (adapter, inputs) = APPROXIMATORS[design.approximator], design.build_adapter(interface, grid)
    samples = LEARNERS[design.learner].randomness(design.params)[1] > 0
    outputs = output_count(adapter.decoder, design.params) if samples else len(adapter.decoder.allowed)
    # With boxed inputs an approximator limits its own size.
    if not approximator.boxed and approximator.weight_count(design.params, len(inputs.levels), outputs) > most_weights:
        raise ValueError("the approximator is larger than it may be")
    model = approximator.build(design.params, inputs, outputs, np.random.default_rng(0))
    return Actor(adapter, model, np.zeros(outputs, np.float32))
