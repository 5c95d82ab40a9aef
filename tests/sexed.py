"""Simulated herds with sex chromosomes."""

import numpy as np

from campaigns import genotypes_of
from imputesweep.storage.genotypes import FEMALE, MALE
from imputesweep.storage.truths.writer import write_truth

PSEUDOAUTOSOMAL = 30  # the last markers of an X
X_MARKERS = 240


def outbred(rng, samples, markers, jumps=0.03):
    """(markers, samples, 2) genotypes, copied in stretches from twenty founders."""
    founders = (rng.random((markers, 20)) < rng.uniform(0.15, 0.85, (markers, 1))).astype(np.int8)
    stretch = (rng.random((markers, samples, 2)) < jumps).cumsum(axis=0)
    copied = np.take_along_axis(rng.integers(20, size=(markers + 1, samples, 2)), stretch, axis=0)
    return founders[np.arange(markers)[:, None, None], copied]


def herd(single, seed=0, names=("1", "X", "Y", "MT"), errors=0.003, pseudoautosomal=PSEUDOAUTOSOMAL):
    """Genotypes by chromosome: an autosome, then as many of X, Y and MT as there are `names`.

    The samples that are `single` have one X and a Y, written as homozygotes. The others have a few stray calls on Y.
    """
    rng = np.random.default_rng(seed)
    autosome, x, y, mt = (outbred(rng, len(single), markers) for markers in (200, X_MARKERS, 20, 10))
    specific = X_MARKERS - pseudoautosomal
    x[:specific, single, 1] = x[:specific, single, 0]
    y[..., 1], mt[..., 1] = y[..., 0], mt[..., 0]
    for genotype in autosome, x, y, mt:
        genotype[rng.random(genotype.shape[:2]) < errors, 0] ^= 1
    y[(rng.random(y.shape[:2]) > 0.03) & ~single] = -1
    return dict(zip(names, (autosome, x, y, mt), strict=False))


def sexes(single, hemizygous=MALE):
    return np.where(single, hemizygous, FEMALE if hemizygous == MALE else MALE).astype(np.int8)


def truth_of(path, chromosomes, sex=None, phased=False):
    """A truth store. A chromosome of ten markers is as short as a mitochondrial genome."""
    blocks = []
    for name, genotype in chromosomes.items():
        position = np.arange(1, len(genotype) + 1) * (1000 if len(genotype) == 10 else 400_000)
        blocks.append(
            genotypes_of(genotype, name, phased, sex=sex, variant_position=position, variant_cm=position / 1e6)
        )
    return write_truth(path, blocks, origin=f"test {sex}")
