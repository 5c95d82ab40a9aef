"""What a panel's known phase is worth, for docs/validation/imputers.md. Needs IMPUTESWEEP_DATA and Beagle.

python tests/benchmarks/panel_phase.py
"""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.imputation import hmm
from imputesweep.experiments.imputation.phasers import PHASERS
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import MISSING, allele_counts
from imputesweep.storage.truths.importing import import_truth

TARGETS, PANEL, EVERY, SPLITS = 100, 60, 5, 5
# The shares of the panel's calls that are missing and unphased, and of its samples that are unphased.
FLAWS = {
    "One call missing": (1 / 24_000, 0, 0),
    "1% missing": (0.01, 0, 0),
    "5% missing": (0.05, 0, 0),
    "10% of its calls unphased": (0, 0.1, 0),
    "Half of its samples unphased, and 1% missing": (0.01, 0, 0.5),
}


def split(cattle, seed):
    """Give the targets on their chip with a complete and phased panel, and their true calls."""
    order = np.random.default_rng(seed).permutation(cattle.n_samples)
    truth = allele_counts(cattle.call_genotype[:, order[:TARGETS]])
    typed = np.arange(cattle.n_variants) % EVERY == 0
    shown = np.where(typed[:, None], truth, np.int8(MISSING))
    panel = np.ascontiguousarray(cattle.call_genotype[:, order[TARGETS : TARGETS + PANEL]])
    return Observed(cattle.variant_position, cattle.variant_cm, shown, typed, panel), truth


def flawed(observed, rng, missing, unphased, unphased_samples):
    shape = observed.panel.shape[:2]

    def drawn(share, size):
        return rng.permutation(size) < round(share * size)

    is_missing, is_unphased = (drawn(share, np.prod(shape)).reshape(shape) for share in (missing, unphased))
    is_phased = ~(is_missing | is_unphased | drawn(unphased_samples, PANEL))
    panel = np.where(is_phased[..., None], observed.panel, np.sort(observed.panel, axis=2))
    panel[is_missing] = MISSING
    return replace(observed, panel=panel, panel_phased=is_phased)


def without_phase(observed):
    return replace(observed, panel=np.sort(observed.panel, axis=2), panel_phased=np.zeros_like(observed.panel_phased))


def error(observed, truth, phaser=None):
    rng = np.random.default_rng(1)
    if phaser:
        observed = PHASERS[phaser].run(observed, rng, PHASERS[phaser].parameters()).into(observed)
    return (hmm.impute(observed, rng, hmm.Hmm()).calls != truth)[~observed.typed].mean()


def main():
    source = Source(path=Path(os.environ["IMPUTESWEEP_DATA"], "cattle_4breeds", "cattle.vcf.gz"))
    with TemporaryDirectory() as scratch:
        cattle = import_truth(source, Path(scratch, "cattle.zarr")).truth.read("1")
    splits = [split(cattle, seed) for seed in range(SPLITS)]
    print(f"The complete panel with its phase: {np.mean([error(*one) for one in splits]):.1%}")
    rng = np.random.default_rng(1)
    for name, shares in FLAWS.items():
        kept = [(flawed(observed, rng, *shares), truth) for observed, truth in splits]
        lost = [(without_phase(observed), truth) for observed, truth in kept]
        means = [
            np.mean([error(*one, phaser) for one in cases]) for cases in (kept, lost) for phaser in ("hmm", "beagle")
        ]
        print("| {} | {:.1%} | {:.1%} | {:.1%}, {:.1%} |".format(name, *means), flush=True)


if __name__ == "__main__":
    main()
