"""The registry of function approximators."""

from advisor.approximators.adaptive_rbf import ADAPTIVE_RBF
from advisor.approximators.cnn import CNN
from advisor.approximators.fourier import FOURIER
from advisor.approximators.fuzzy_automaton import FUZZY_AUTOMATON
from advisor.approximators.linear import LINEAR
from advisor.approximators.mlp import MLP
from advisor.approximators.neighbours import KNN, LOCALLY_WEIGHTED
from advisor.approximators.rbf import RBF
from advisor.approximators.recurrent import RECURRENT
from advisor.approximators.soft_aggregation import SOFT_AGGREGATION
from advisor.approximators.spiral import SPIRAL
from advisor.approximators.table import TABLE
from advisor.approximators.tiles import TILES
from advisor.approximators.trees import BOOSTED, TREES

_INCREMENTAL = (TABLE, LINEAR, TILES, RBF, FOURIER, SOFT_AGGREGATION, FUZZY_AUTOMATON, ADAPTIVE_RBF, MLP, SPIRAL)
_FITTED = (KNN, LOCALLY_WEIGHTED, TREES, BOOSTED)
APPROXIMATORS = {approximator.name: approximator for approximator in (*_INCREMENTAL, *_FITTED, CNN, RECURRENT)}
LISTED = {name: approximator for name, approximator in APPROXIMATORS.items() if approximator.listed}
