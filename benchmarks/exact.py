"""Exact values of policies on Gymnasium's toy tasks."""

from functools import cache

import numpy as np

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def table_value(env, policy, limit):
    """By backward induction on `P`, for a greedy policy without memory. Without a policy, the optimum."""
    core, values = env.unwrapped, np.zeros(env.observation_space.n)
    outcomes = [(s, a, *outcome) for s, row in core.P.items() for a, listed in row.items() for outcome in listed]
    here, taken, probabilities, ahead, rewards, ends = np.array(outcomes, float).T
    pairs, states = (here * env.action_space.n + taken).astype(int), np.arange(len(values))
    masks = [core.action_mask(state) for state in states] if hasattr(core, "action_mask") else None
    actions = policy.predict(states, action_masks=masks)[0] if policy else None
    for _ in range(limit):
        returns = probabilities * (rewards + (1 - ends) * values[ahead.astype(int)])
        table = np.bincount(pairs, returns, len(values) * env.action_space.n).reshape(len(values), -1)
        values = table[states, actions] if policy else table.max(axis=1)
    return float(values @ getattr(core, "initial_state_distrib", states == 0))


def blackjack_value(policy):
    """Blackjack-v1: an infinite deck, and a natural beats any other hand. Without a policy, the optimum."""

    def add(hand, card):
        hard = hand[0] - 10 * hand[1] + card
        soft = (hand[1] or card == 1) and hard <= 11
        return hard + 10 * soft, int(soft)

    @cache
    def against(total, dealer):
        if dealer[0] < 17:
            return sum(chance * against(total, add(dealer, card)) for card, chance in CARDS.items())
        return 1 if dealer[0] > 21 else np.sign(total - dealer[0])

    @cache
    def value(hand, shown, natural=False):
        if hand[0] > 21:
            return -1
        hit = sum(chance * value(add(hand, card), shown) for card, chance in CARDS.items())
        stick = 1 - {1: CARDS[10], 10: CARDS[1]}.get(shown, 0) if natural else against(hand[0], add((0, 0), shown))
        return (stick, hit)[policy.predict((hand[0], shown, hand[1]))[0]] if policy else max(stick, hit)

    return sum(
        p * q * r * value(add(add((0, 0), first), second), shown, {first, second} == {1, 10})
        for first, p in CARDS.items()
        for second, q in CARDS.items()
        for shown, r in CARDS.items()
    )


def has_exact_value(policy):
    return not policy.stochastic and (policy.design.params["history"], policy.design.params["action_repeat"]) == (1, 1)
