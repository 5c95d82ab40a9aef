"""The race: which settings of a scenario get more replicates, given their errors so far.

It follows F-Race (Birattari et al. 2002), with paired t tests. All here is a function of the stored results at fixed
numbers of replicates, so the schedule and `compare` both replay it and agree, whatever the order of work was.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .intervals import Means, Scores, row_means
from .screening import Screening

FIRST_LOOK = 5
SAME_FOR = 18  # replicates that make a tie where no score varies: a few can all be easy ones, such as short blocks
FEWEST_FOR_FRESH = 9  # replicates; a third of fewer would tell too little
MOST_FRESH = 20  # errors are skewed, and a t interval on 10 of them holds only 92% of the time
CONFIDENCE = 0.975  # one-sided, for each setting at each look


def paired(errors: Scores, reference: int) -> tuple[Means, NDArray[np.float64]]:
    """Average each setting's errors less the reference's, and the reference's own, on the replicates that both have.

    `errors` is (settings, replicates).
    """
    differences = errors - errors[reference]
    behind = row_means(differences)
    own = np.where(np.isnan(differences.values), 0, errors.values[reference])
    with np.errstate(invalid="ignore"):
        return behind, own.sum(axis=1) / behind.replicates


def misses(errors: NDArray[np.float64], ended: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Count each setting's tasks that ended without a score on a replicate where another setting has one."""
    scored = ~np.isnan(errors)
    return (ended & ~scored & scored.any(axis=0)).sum(axis=1)


def reliable(errors: NDArray[np.float64], ended: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the settings that may win: those with a score and the fewest misses, so that failing never helps."""
    missed, scored = misses(errors, ended), np.isfinite(errors).sum(axis=1) > 0
    return scored & (missed == missed[scored].min()) if scored.any() else scored


def leader(errors: NDArray[np.float64], candidates: NDArray[np.bool_]) -> int:
    """Find the candidate with the lowest error. Two are only ever compared on the replicates that they share."""
    counts = (~np.isnan(errors)).sum(axis=1) * candidates
    best, *others = np.argsort(-counts, kind="stable")[: candidates.sum()].tolist()
    enough = min(FIRST_LOOK, counts[best] / 2)  # so that a newcomer does not lead on one lucky replicate
    for other in others:
        differences = errors[other] - errors[best]
        if counts[other] >= enough and np.nansum(differences) < 0:
            best = other
    return best


def fresh_replicates(ceiling: int) -> int:
    """Count the replicates that are kept back for measuring the winner."""
    return min(MOST_FRESH, ceiling // 3) if ceiling >= FEWEST_FOR_FRESH else 0


def looks(ceiling: int) -> list[int]:
    """List the numbers of replicates at which decisions fall.

    >>> looks(100), looks(10), looks(3)
    ([5, 8, 12, 18, 27, 41, 62, 80], [5, 7], [3])
    """
    last, counts, count = ceiling - fresh_replicates(ceiling), [], FIRST_LOOK
    while count < last:
        counts.append(count)
        count += (count + 1) // 2
    return [*counts, last]


@dataclass(frozen=True)
class Race:
    """How the race of one scenario stands."""

    raced: NDArray[np.int64]  # by setting: the first so many replicates count
    running: NDArray[np.bool_]  # not dropped
    over: bool = False
    winner: int | None = None  # None also where no setting gave a score
    fresh: int = 0  # further replicates of the winner, which had no part in choosing it
    screening: Screening | None = None  # while that goes on

    @classmethod
    def start(cls, settings: int, ceiling: int, screening: Screening | None = None) -> "Race":
        """Begin a race in which every setting runs up to the first look, or through the screening if there is one."""
        first = screening.replicates if screening else looks(ceiling)[0]
        return cls(np.full(settings, first), np.ones(settings, bool), screening=screening)

    def wanted(self, setting: int) -> int:
        """Count the replicates that a setting must run, a winner's fresh ones included."""
        return int(self.raced[setting]) + (self.fresh if setting == self.winner else 0)


def advance(race: Race, errors: Scores, ended: NDArray[np.bool_], tolerance: float) -> Race:
    """Take every decision whose tasks have all ended. Return `race` itself if there is none.

    `errors` is (settings, replicates up to the ceiling), with NaN where a task has no score. `ended` marks the tasks
    that are done or failed. Results beyond a look have no say in it.
    """
    if screening := race.screening:
        if not (screening.is_complete and ended[:, : screening.replicates].all()):
            return race
        running = screening.finalists(errors.values, ended)
        race = Race(np.where(running, looks(ended.shape[1])[0], race.raced), running)
    while not race.over and ended[race.running, : race.raced.max()].all():
        race = _look(race, errors, tolerance)
    return race


def _look(race: Race, errors: Scores, tolerance: float) -> Race:
    count, ceiling = int(race.raced.max()), errors.values.shape[1]
    field = np.flatnonzero(race.running)
    scores = errors[field, :count]
    scores = scores.where(np.isfinite(scores.values))
    seen = scores.values
    staying = reliable(seen, np.ones(seen.shape, bool))
    later = [look for look in looks(ceiling) if look > count]
    if not staying.any():
        return replace(race, raced=np.where(race.running, later[0], race.raced)) if later else replace(race, over=True)

    best = leader(seen, staying)
    behind, reference = paired(scores, best)
    # The least by which a setting may truly trail. NaN, from too few pairs, neither drops it nor ends the race.
    least = behind.mean - behind.margin(CONFIDENCE)
    staying &= ~(least > 0)
    running = np.zeros_like(race.running)
    running[field[staying]] = True
    if scores.shifts is not None:
        # More replicates bring no more lines, so the race ends once they could not change the order on these ones.
        behind, _ = paired(Scores(seen), best)
        least = behind.mean - behind.margin(CONFIDENCE)
    settled = least >= -tolerance * np.abs(reference)
    if count < SAME_FOR and np.nanmin(seen[best]) == np.nanmax(seen[best]):
        settled &= (behind.standard_error > 0) | (np.arange(len(field)) == best)
    if later and not settled[staying].all():
        return Race(np.where(running, later[0], race.raced), running)
    return Race(race.raced, running, over=True, winner=int(field[best]), fresh=fresh_replicates(ceiling))
