"""Extremely randomised trees as flat arrays. A fit is cached, since importing scikit-learn alone takes seconds."""

import hashlib
import os
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path
lazy from sklearn.ensemble import ExtraTreesRegressor

_TREES = 150


class Forest(NamedTuple):
    """The nodes of all trees, end to end. A leaf is its own child."""

    roots: NDArray[np.int64]
    features: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    missing_go_left: NDArray[np.bool_]
    left: NDArray[np.int64]
    right: NDArray[np.int64]

    def leaves(self, rows: NDArray[np.float32]) -> NDArray[np.int64]:
        """For each row, its leaf in each tree."""
        nodes = np.tile(self.roots, (len(rows), 1))
        for _ in self.left:
            values = np.take_along_axis(rows, self.features[nodes], axis=1)
            goes_left = np.where(np.isnan(values), self.missing_go_left[nodes], values <= self.thresholds[nodes])
            parents, nodes = nodes, np.where(goes_left, self.left[nodes], self.right[nodes])
            if (nodes == parents).all():
                break
        return nodes


def fitted_forest(rows: NDArray[np.float32], targets: NDArray[Any], weights: NDArray[Any], **options: Any) -> Forest:
    digest = hashlib.sha256(f"{version('scikit-learn')} {_TREES} {options} {rows.shape}".encode())
    for array in (rows, targets, weights):
        digest.update(array.tobytes())
    path = user_cache_path("rl-advisor") / "forests" / f"{digest.hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
        return Forest(**stored)
    forest = _flattened(ExtraTreesRegressor(_TREES, random_state=0, **options).fit(rows, targets, weights))
    with suppress(OSError):  # a cache that is full or read-only only costs time
        _store(forest, path)
    return forest


def _flattened(fitted: Any) -> Forest:
    trees = [each.tree_ for each in fitted.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    left, right = (
        np.where(joined(side) < 0, np.arange(sum(sizes)), joined(side) + np.repeat(roots, sizes))
        for side in ("children_left", "children_right")
    )
    return Forest(roots, joined("feature").clip(0), joined("threshold"), joined("missing_go_to_left") > 0, left, right)


def _store(forest: Forest, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(draft := path.with_name(f"{os.getpid()}-{path.name}"), **forest._asdict())
    draft.replace(path)
