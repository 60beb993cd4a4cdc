"""The registry of learners."""

from advisor.learners.batch.dynamic_programming import POLICY_ITERATION, VALUE_ITERATION
from advisor.learners.batch.fitted_q import FITTED_Q
from advisor.learners.batch.grow_support import GROW_SUPPORT
from advisor.learners.batch.lspi import LSPI
from advisor.learners.deep.dqn import DQN
from advisor.learners.deep.ppo import PPO
from advisor.learners.deep.pqn import PQN
from advisor.learners.deep.sac import SAC
from advisor.learners.incremental.actor_critic import ACTOR_CRITIC
from advisor.learners.incremental.dyna import DYNA_Q
from advisor.learners.incremental.gradient_td import QRC, RESIDUAL
from advisor.learners.incremental.monte_carlo import MONTE_CARLO, OFF_POLICY_MONTE_CARLO
from advisor.learners.incremental.policy_search import POLICY_SEARCH
from advisor.learners.incremental.reinforce import REINFORCE
from advisor.learners.incremental.temporal_difference import EXPECTED_SARSA, Q_LEARNING, SARSA
from advisor.learners.incremental.vaps import VAPS
from advisor.learners.logged.cloning import BC, IQL

_OF_VALUES = (SARSA, EXPECTED_SARSA, Q_LEARNING, MONTE_CARLO, OFF_POLICY_MONTE_CARLO, RESIDUAL, QRC)
_OF_POLICIES = (REINFORCE, ACTOR_CRITIC, VAPS)
_FROM_MEMORY = (LSPI, FITTED_Q, GROW_SUPPORT, DYNA_Q, VALUE_ITERATION, POLICY_ITERATION)
ACTING = {
    learner.name: learner for learner in (*_OF_VALUES, *_OF_POLICIES, *_FROM_MEMORY, PPO, DQN, PQN, SAC, POLICY_SEARCH)
}
LEARNERS = ACTING | {learner.name: learner for learner in (BC, IQL)}
