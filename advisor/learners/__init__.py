"""The registry of learners."""

from advisor.learners.q_learning import Q_LEARNING
from advisor.learners.sarsa import SARSA

LEARNERS = {learner.name: learner for learner in (SARSA, Q_LEARNING)}
