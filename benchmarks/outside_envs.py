"""Two lists of other people's environments. The knowledge base now holds some of them, which flatters the ranking.

Changes are tried on DEVELOPMENT. REPORTED was fixed beforehand, and is only for the published figures.
"""

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

PACKAGES = [
    "flappy-bird-gymnasium==0.4.0",
    "gym-electric-motor==3.0.3",
    "gym-pusht==0.1.8",
    "gymnasium-robotics==1.4.2",
    "highway-env==1.12.2",
    "icu-sepsis==2.0.1",
    "minatar==1.0.15",
    "minigrid==3.4.0",
    "mo-gymnasium==1.3.3",
    "mobile-env==2.1.0",
    "popgym==1.0.7",
    "stable-baselines3==2.9.2",
]


def _minatar(game):
    from minatar.gym import BaseEnv

    return TimeLimit(BaseEnv(game, use_minimal_action_set=True), 1000)


def _one_reward(name):
    import mo_gymnasium

    env = mo_gymnasium.make(name)
    return mo_gymnasium.wrappers.LinearReward(env, np.ones(env.unwrapped.reward_space.shape))


def door_key():
    from minigrid.wrappers import ImgObsWrapper

    return TimeLimit(ImgObsWrapper(gym.make("minigrid:MiniGrid-DoorKey-5x5-v0")), 250)


def flappy_bird():
    return gym.make("flappy_bird_gymnasium:FlappyBird-v0", use_lidar=False, max_episode_steps=1000)


def repeat_previous():
    return gym.make("popgym:popgym-RepeatPreviousEasy-v0")


def highway():
    return gym.make("highway_env:highway-fast-v0")


def breakout():
    return _minatar("breakout")


def pusher():
    return gym.make("Pusher-v5")


def ant():
    return gym.make("Ant-v5")


def four_room():
    return _one_reward("four-room-v0")


def space_invaders():
    return _minatar("space_invaders")


def point_maze():
    return gym.make("gymnasium_robotics:PointMaze_UMazeDense-v3")


def hand_door():
    return gym.make("gymnasium_robotics:AdroitHandDoor-v1")


def mobile_network():
    return gym.make("mobile_env:mobile-small-central-v0")


def electric_motor():
    return gym.make("gym_electric_motor:Cont-CC-PermExDc-v0", visualization=(), max_episode_steps=500)


def sepsis():
    return gym.make("icu_sepsis:Sepsis/ICU-Sepsis-v2")


def push_t():
    return gym.make("gym_pusht:gym_pusht/PushT-v0", obs_type="state")


def minecart():
    return _one_reward("minecart-v0")


DEVELOPMENT = [door_key, flappy_bird, repeat_previous, highway, breakout, pusher, ant, four_room]
REPORTED = [space_invaders, point_maze, hand_door, mobile_network, electric_motor, sepsis, push_t, minecart]
