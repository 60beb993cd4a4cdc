"""The registry of function approximators."""

from advisor.approximators.fourier import FOURIER
from advisor.approximators.linear import LINEAR
from advisor.approximators.mlp import MLP
from advisor.approximators.rbf import RBF
from advisor.approximators.table import TABLE
from advisor.approximators.tiles import TILES

APPROXIMATORS = {approximator.name: approximator for approximator in (TABLE, LINEAR, TILES, RBF, FOURIER, MLP)}
