"""Simulated populations, and second genotypings of their samples."""

import numpy as np


def gametes(rng, parents, n):
    """(markers, n) meioses of the (markers, 2) haplotypes of a parent, on a chromosome of one morgan."""
    crossovers = rng.random((len(parents), n)) < 1 / len(parents)
    return np.take_along_axis(parents, (crossovers.cumsum(axis=0) + rng.integers(2, size=n)) % 2, axis=1)


def family(rng, kind, n, markers=200):
    """One chromosome's (markers, 2 + n, 2) genotypes: two parents, then their "sibs", "f2" or "dh" offspring."""
    sire, dam = rng.integers(2, size=(2, markers, 2), dtype=np.int8)
    first = gametes(rng, sire, n)
    second = {"dh": first, "f2": gametes(rng, sire, n), "sibs": gametes(rng, dam, n)}[kind]
    return np.hstack([sire[:, None], dam[:, None], np.stack([first, second], axis=-1)])


def cross(rng, kind, n, chromosomes, markers=300):
    """The (markers, n, 2) genotypes of "f2" or "dh" offspring of two lines that differ at every marker."""
    f1 = np.tile(np.array([0, 1], np.int8), (markers // chromosomes, 1))
    first, second = (np.vstack([gametes(rng, f1, n) for _ in range(chromosomes)]) for _ in range(2))
    return np.stack([first, first if kind == "dh" else second], axis=-1)


def retyped(rng, genotype, no_calls=0.01, errors=0.002):
    """The same samples genotyped again."""
    again = genotype.copy()
    wrong = (rng.random(again.shape[:2]) < errors) & (again[..., 0] >= 0)
    again[wrong, 0] ^= 1
    again[rng.random(again.shape[:2]) < no_calls] = -1
    return again


def with_repeats(rng, genotype, samples):
    return np.hstack([genotype, retyped(rng, genotype[:, samples])])
