"""How much work the check gets: several times that of a small job, and a small share of a large one.

Work is counted in samples that are imputed along the whole genome, and never in seconds, so that the outcome is the
same on every machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

FREE_CALLS = 4_000_000  # the check may always impute so many, which takes seconds
SHARE = 0.22  # of a larger job's work
SCARCE_SHARE = 0.05  # of it, on top, where the panel has scarce markers
FOLDS = 7  # a trial hides one in so many of a chip's markers

# The work for a sample of the panel, where that of a target is 1.
READING = 0.15
PHASING = 2.0

MOST_SCARCE_TRIALS = 3
MOST_STAND_INS = 200  # in a trial
# A shorter stretch is tried before there are fewer than these.
FEWEST_STAND_INS = 20
FEWEST_TARGETS = 40  # of each chip
PANEL_PER_STAND_IN = 10  # a panel that lost more would impute noticeably worse

FILLING_RATE = 0.05  # of the known calls, in a trial of its own
MOST_FILLING_TRIALS = 5
ALONGSIDE_CALLS = 200_000  # hidden in the delivered run of a large job, within these shares of the known calls
ALONGSIDE_RATES = (0.005, 0.02)


@dataclass(frozen=True)
class LiftingEffort:
    """The trials for the chips that are lifted from one panel, on one chromosome."""

    trials: int
    targets: float  # the share of them that a trial takes
    stand_ins: int  # for all chips together
    share: float  # of the chromosome
    copies_gaps: bool = False  # the trials are of the panel's scarce markers alone

    def of_chip(self, n_samples: int) -> int:
        """Give the targets that a trial takes of a chip with so many."""
        return min(max(round(self.targets * n_samples), FEWEST_TARGETS), n_samples)


@dataclass(frozen=True)
class FillingEffort:
    """The trials for samples that learn from each other. With none, calls are hidden in the delivered run itself."""

    trials: int
    rate: float


def lifting_effort(markers: int, chips: Sequence[int], panel: int, *, phased: bool) -> LiftingEffort:
    """Share out the work for a genome of so many markers, and for `chips` with so many samples each.

    `phased` says that the panel had to be phased for them.

    >>> lifting_effort(800, [80], panel=120, phased=False)
    LiftingEffort(trials=7, targets=1.0, stand_ins=12, share=1.0, copies_gaps=False)
    >>> lifting_effort(50_000, [5000], panel=1000, phased=False)
    LiftingEffort(trials=1, targets=0.1766, stand_ins=100, share=1.0, copies_gaps=False)
    """
    targets, reading = sum(chips), READING * panel * len(chips)
    allowed = max(FREE_CALLS / markers, SHARE * (targets + reading + PHASING * panel * phased))
    stand_ins = min(max(panel // PANEL_PER_STAND_IN, min(len(chips), panel // 3)), MOST_STAND_INS)
    if trials := int(allowed // (targets + stand_ins + reading)):
        return LiftingEffort(min(trials, FOLDS), 1.0, stand_ins, 1.0)
    # Errors come in few samples, so many on a stretch tell more than a few for whom the whole panel is read.
    # But the stretch's flanks are phased too, so samples beyond the allowance stop at a third of the job's own.
    samples = max(allowed - reading, min(2 * reading, targets / 3))
    stand_ins = min(stand_ins, max(int(samples / 2), FEWEST_STAND_INS))
    whole = LiftingEffort(1, min(max(samples - stand_ins, 0) / targets, 1.0), stand_ins, 1.0)
    return replace(whole, share=min(round(allowed / (sum(map(whole.of_chip, chips)) + stand_ins + reading), 3), 1.0))


def scarce_effort(usual: LiftingEffort, markers: int, chips: Sequence[int], panel: int) -> LiftingEffort:
    """Size the further trials for a panel with scarce markers. Each must phase the panel again."""
    affordable = FREE_CALLS / markers / (sum(chips) + PHASING * panel)
    trials = min(max(int(affordable), 1), MOST_SCARCE_TRIALS)
    return replace(usual, trials=trials, share=min(max(affordable, SCARCE_SHARE), usual.share), copies_gaps=True)


def filling_effort(markers: int, samples: int) -> FillingEffort:
    """Share out the work for a genome of so many markers. A trial needs all samples, and so costs a whole run."""
    calls = markers * samples
    if trials := FREE_CALLS // calls:
        return FillingEffort(min(trials, MOST_FILLING_TRIALS), FILLING_RATE)
    least, most = ALONGSIDE_RATES
    return FillingEffort(0, min(max(ALONGSIDE_CALLS / calls, least), most))
