"""The registry of learners."""

from advisor.learners.actor_critic import ACTOR_CRITIC
from advisor.learners.dqn import DQN
from advisor.learners.dyna import DYNA_Q
from advisor.learners.dynamic_programming import POLICY_ITERATION, VALUE_ITERATION
from advisor.learners.fitted_q import FITTED_Q
from advisor.learners.gradient_td import QRC, RESIDUAL
from advisor.learners.grow_support import GROW_SUPPORT
from advisor.learners.lspi import LSPI
from advisor.learners.monte_carlo import MONTE_CARLO, OFF_POLICY_MONTE_CARLO
from advisor.learners.policy_search import POLICY_SEARCH
from advisor.learners.ppo import PPO
from advisor.learners.reinforce import REINFORCE
from advisor.learners.sac import SAC
from advisor.learners.temporal_difference import EXPECTED_SARSA, Q_LEARNING, SARSA
from advisor.learners.vaps import VAPS

_OF_VALUES = (SARSA, EXPECTED_SARSA, Q_LEARNING, MONTE_CARLO, OFF_POLICY_MONTE_CARLO, RESIDUAL, QRC)
_OF_POLICIES = (REINFORCE, ACTOR_CRITIC, VAPS)
_FROM_MEMORY = (LSPI, FITTED_Q, GROW_SUPPORT, DYNA_Q, VALUE_ITERATION, POLICY_ITERATION)
LEARNERS = {
    learner.name: learner for learner in (*_OF_VALUES, *_OF_POLICIES, *_FROM_MEMORY, PPO, DQN, SAC, POLICY_SEARCH)
}
