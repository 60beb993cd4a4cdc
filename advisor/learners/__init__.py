"""The registry of learners."""

from advisor.learners.actor_critic import ACTOR_CRITIC
from advisor.learners.dqn import DQN
from advisor.learners.policy_search import POLICY_SEARCH
from advisor.learners.ppo import PPO
from advisor.learners.q_learning import Q_LEARNING
from advisor.learners.sac import SAC
from advisor.learners.sarsa import SARSA

LEARNERS = {learner.name: learner for learner in (SARSA, Q_LEARNING, ACTOR_CRITIC, PPO, DQN, SAC, POLICY_SEARCH)}
