"""Gymnasium's toy-text tasks, compiled. They are benchmark tasks, not twins."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import gymnasium as gym
from gymnasium import spaces
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from advisor.suite.dynamics import Dynamics
from advisor.suite.tables import Outcome, from_rule

Hand = tuple[int, bool]  # its total, and whether an ace in it counts 11

_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def frozen_lake(size: int = 4, slippery: bool = True, layout: int = 0) -> Dynamics:
    return _tabulated("FrozenLake-v1", desc=generate_random_map(size, 0.85, layout), is_slippery=slippery)


def taxi(rainy: bool = False) -> Dynamics:
    return _tabulated("Taxi", is_rainy=rainy)


def _tabulated(name: str, **options: Any) -> Dynamics:
    latest = max(key for key in gym.registry if key.startswith(name))
    env = vars(gym.make(latest, **options).unwrapped)

    def rule(state: int, action: int) -> Iterator[Outcome]:
        for probability, following, reward, ends in env["P"][state][action]:
            yield probability, None if ends else following, reward

    starts = env["initial_state_distrib"].nonzero()[0].tolist()
    return from_rule(starts, int(env["action_space"].n), rule, spaces.Discrete(env["observation_space"].n))


def blackjack(dealer_sticks: int = 17) -> Dynamics:
    """From an infinite deck. The first step deals; then action 0 sticks and 1 hits."""

    def dealer_totals(hand: Hand) -> dict[int, float]:
        if hand[0] >= dealer_sticks:
            return {hand[0] if hand[0] <= 21 else 0: 1.0}
        totals: dict[int, float] = {}
        for card, probability in _CARDS.items():
            for total, later in known(_with_card(hand, card)).items():
                totals[total] = totals.get(total, 0) + probability * later
        return totals

    known = cache(dealer_totals)

    def rule(state: tuple[int, int, bool], action: int) -> Iterator[Outcome]:
        total, shown, soft = state
        if not shown:
            yield from ((probability, (0, card, False), 0.0) for card, probability in _CARDS.items())
        elif action or total < 12:  # a card cannot hurt below 12
            for card, probability in _CARDS.items():
                hand = _with_card((total, soft), card)
                yield (probability, (hand[0], shown, hand[1]), 0.0) if hand[0] <= 21 else (probability, None, -1.0)
        else:
            for theirs, probability in known(_with_card((0, False), shown)).items():
                yield probability, None, float((total > theirs) - (total < theirs))

    return from_rule([(0, 0, False)], 2, rule, spaces.MultiDiscrete([22, 11, 2]))


def _with_card(hand: Hand, card: int) -> Hand:
    hard = hand[0] - 10 * hand[1] + card
    soft = (hand[1] or card == 1) and hard <= 11
    return hard + 10 * soft, soft
