"""Environments for deep.py that have no Gymnasium id of their own."""


def minatar(game):
    from minatar.gym import BaseEnv

    return BaseEnv(game, use_minimal_action_set=True)


def breakout():
    return minatar("breakout")


def space_invaders():
    return minatar("space_invaders")
