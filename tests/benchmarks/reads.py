"""`hmm` on read counts, at its defaults, beside Beagle 4.1 and AlphaPeel.

    IMPUTESWEEP_DATA=... BEAGLE_JAR=beagle.21Jan17.6cc.jar python tests/benchmarks/reads.py [ROW ...]

A ROW is any part of a row's name. `hmm` gets five draws of the reads, and its peers the first. All use one thread.
An unphased panel is phased once, by `hmm`, for all and untimed. docs/validation/reads.md keeps the table.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
sys.path.insert(0, str(Path(__file__).parents[1]))

import read_cases
from imputers import timed, with_phased_panel

from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.imputation import stages
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.storage.genotypes import MISSING

DRAWS = 5
DEPTHS = 0.1, 0.5, 1, 2
QUICKEST = {"niterations": 0}
# Each with its depths, and Beagle's setting. A lower `modelscale` is more accurate, and takes far longer.
CASES = {
    "Humans, panel": (read_cases.human, DEPTHS, QUICKEST | {"modelscale": 2}),
    "Cattle, panel": (read_cases.cattle, DEPTHS, QUICKEST | {"modelscale": 2}),
    "Maize DH": (read_cases.maize, DEPTHS, QUICKEST),
    "Maize DH, uneven": (read_cases.uneven_maize, [1, 3], QUICKEST),
    "Real F2": (partial(read_cases.f2, parents=False), [1], QUICKEST),
    "Real F2, Beagle tuned": (partial(read_cases.f2, parents=False), [1], QUICKEST | {"modelscale": 0.4}),
    "Real F2, parents named": (partial(read_cases.f2, parents=True), [1], None),
    **{f"Simulated {kind}": (partial(read_cases.simulated, kind), [0.3, 1], None) for kind in ("F2", "F5", "herd")},
}


def run(name, observed, truth, **given):
    """The share of wrong calls, the CPU seconds and the estimate."""
    method = Method(name, IMPUTERS[name], IMPUTERS[name].parameters(**given))
    estimate, seconds = timed(stages.impute, method, observed, np.random.default_rng(0))
    return 100 * np.mean((estimate.calls != truth)[truth != MISSING]), seconds, estimate


def calibration(estimate, truth):
    """The stated error, and of the calls with a probability from 0.87 to 0.93 the right ones and all."""
    one, two = estimate.heterozygous, (estimate.dosage - estimate.heterozygous) / 2
    chance, is_scored = np.choose(estimate.calls, [1 - one - two, one, two]), truth != MISSING
    near = is_scored & (abs(chance - 0.9) < 0.03)
    return 100 * (1 - chance[is_scored].mean()), np.sum(near & (estimate.calls == truth)), near.sum()


def compare(row, depth):
    case, _, beagle = CASES[row]
    found = []
    for replicate in reversed(range(DRAWS)):
        observed, truth = case(depth, replicate)
        if observed.panel is not None and (np.diff(observed.panel, axis=2) >= 0).all():
            observed = with_phased_panel(observed, replicate)
        error, seconds, estimate = run("hmm", observed, truth)
        found.append([error, seconds, run("hmm", observed, truth, reads=False)[0], *calibration(estimate, truth)])
    error, _, of_calls, stated, right, near = np.mean(found, axis=0)
    seconds, peer = np.median(np.array(found)[:, 1]), ["", ""]
    if beagle:
        theirs, their_seconds, _ = run("beagle", observed, truth, **beagle)
        peer = [f"Beagle {theirs:.3g}", f"{their_seconds / seconds:.0f}"]
    elif observed.pedigree is not None:
        theirs = [run("alphapeel", *case(depth, number), seq_error_prob=0.01)[:2] for number in range(DRAWS)]
        peer = [f"AlphaPeel {np.mean(theirs, axis=0)[0]:.3g}", f"{np.median(theirs, axis=0)[1] / seconds:.1f}"]
    cells = [f"{value:.3g}" for value in (depth, error, stated)] + [
        f"{right / near:.0%}",
        f"{of_calls:.3g}",
        f"{seconds:.2g}",
    ]
    print("| " + " | ".join([row, *cells, *peer]) + " |", flush=True)


if __name__ == "__main__":
    print("| Case | Depth | hmm | Stated | Right at 0.9 | reads = false | CPU s | Peer | Times less CPU |")
    for row, (_, depths, _) in CASES.items():
        for depth in depths if any(part in row for part in sys.argv[1:] or [""]) else ():
            compare(row, depth)
