"""Random numbers that come from names, so that no result depends on the order of work."""

import hashlib
from dataclasses import dataclass

import numpy as np


def named_rng(*names: str | int) -> np.random.Generator:
    """Make a random stream that depends on these names alone, and never on the order of work."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:16]))


@dataclass(frozen=True)
class Seeds:
    """The random streams of one replicate. They ignore the setting, so comparisons are paired."""

    seed: int
    replicate: int

    def rng(self, *purpose: str) -> np.random.Generator:
        """Make the stream for one purpose, such as ("calls", "chr1")."""
        return named_rng(self.seed, self.replicate, *purpose)
