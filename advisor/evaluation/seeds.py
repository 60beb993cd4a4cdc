"""Independent streams of seeds, so that no episode both chooses a policy and scores it."""

import hashlib

import numpy as np

TRAINING, VALIDATION, SELECTION, SCORING, TRIAL = range(5)


def derive_seed(seed: int, purpose: int, index: int = 0) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(purpose, index)).generate_state(1)[0] >> 1)


def episode_seeds(seed: int, episode: int) -> tuple[int, int]:
    """128 bits for the environment and 128 for the policy. A hash, since a SeedSequence outlasts a compiled episode."""
    return divmod(int.from_bytes(hashlib.blake2s(b"%d %d" % (seed, episode)).digest()), 2**128)
