"""What a search tries next: first points that are spread evenly, then those of Optuna's TPE (Bergstra et al. 2011).

TPE only comes close to good trials, and never reaches the end of a range. So every few trials, a search tries the
lowest point of the curves that fit its errors.

A trial is a function of the seed, of the trials before it, and of the errors of those before its horizon. So nothing
here depends on the order of work, or on how many trials will follow.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .axes import Axis, Choice
from .effects import can_fit, lowest_point

Values = Mapping[str, Any]  # by parameter

FIRST_ROUND = 8
SMALLEST_ROUND = 4
_GROWTH = 5  # a round adds a fifth to the trials so far, so that long searches keep many workers busy
_ASKS = 8  # of the sampler, before random points stand in for one that repeats itself or is refused
_DRAWS = 200
_CURVES_EVERY = 4  # of a scenario's turns to guide a trial


@dataclass(frozen=True)
class Round:
    """Trials that are proposed together. The round before it is still running, so the cluster never runs dry."""

    number: int
    horizon: int  # it learns from the first so many trials
    stop: int  # the trials so far, once it is proposed


def round_of(trial: int, smallest: int = SMALLEST_ROUND) -> Round:
    """Find the round of a trial, which are both counted from 0.

    >>> round_of(11), round_of(12), round_of(100)
    (Round(number=1, horizon=0, stop=12), Round(number=2, horizon=8, stop=16), Round(number=13, horizon=79, stop=112))
    """
    number, horizon, start, stop = 0, 0, 0, max(FIRST_ROUND, smallest)
    while stop <= trial:
        number, horizon, start = number + 1, start, stop
        stop += max(smallest, stop // _GROWTH)
    return Round(number, horizon, stop)


def spread_points(axes: Mapping[str, Axis], seed: int, trial: int) -> Iterator[Values]:
    """Yield candidates for a trial that has no results to learn from: a point of Sobol's sequence, then random ones."""
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore"):  # that the count is no power of two
        points = qmc.Sobol(len(axes), seed=seed).random(trial)  # pyright: ignore[reportCallIssue]
    yield _values_at(axes, points[-1])
    yield from _random_points(axes, seed, trial)


def _random_points(axes: Mapping[str, Axis], seed: int, trial: int) -> Iterator[Values]:
    for point in np.random.default_rng([seed, trial]).random((_DRAWS, len(axes))):
        yield _values_at(axes, point)


def _values_at(axes: Mapping[str, Axis], point: Sequence[float]) -> Values:
    return {name: axis.at(float(place)) for (name, axis), place in zip(axes.items(), point, strict=True)}


class Guide:
    """Proposes the trials of one round from the errors in one scenario."""

    def __init__(self, axes: Mapping[str, Axis], seed: int, errors: Sequence[float]) -> None:
        """`errors` are those of the first trials, infinite where one failed."""
        import optuna

        self._axes, self._seed, self._errors = axes, seed, errors
        self._distributions: dict[str, Any] = {
            name: optuna.distributions.CategoricalDistribution([axis.place(value) for value in axis.values])
            if isinstance(axis, Choice) and not axis.is_ordered
            else optuna.distributions.FloatDistribution(0, 1)
            for name, axis in axes.items()
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study()
        optuna.logging.set_verbosity(verbosity)
        self._told = 0
        self._curves_are_used = False  # they have one lowest point for the whole round

    def candidates(self, earlier: Sequence[Values], turn: int) -> Iterator[Values]:
        """Yield candidates for the trial that follows the `earlier` ones, until the caller takes one.

        `turn` counts the times that this scenario's turn has come before.
        """
        import optuna

        if turn % _CURVES_EVERY == 0 and (lowest := self._lowest_of_curves(earlier)):
            yield lowest
        for number in range(self._told, len(earlier)):
            self._tell(number, earlier[number])
        self._told = len(earlier)
        seed = int(np.random.SeedSequence([self._seed, len(earlier)]).generate_state(1)[0])
        with warnings.catch_warnings(action="ignore"):  # older releases call these options experimental
            self._study.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=2, multivariate=True, constant_liar=True
            )
        for _ in range(_ASKS):
            asked = self._study.ask(self._distributions)
            places = [asked.params[name] for name in self._axes]
            # It is told again once rounded, as it would be after an interruption.
            self._study.tell(asked, state=optuna.trial.TrialState.FAIL)
            yield _values_at(self._axes, places)
        yield from _random_points(self._axes, self._seed, len(earlier))

    def _lowest_of_curves(self, earlier: Sequence[Values]) -> Values | None:
        """Give the values at which the fitted errors are lowest, if enough trials have a result."""
        if self._curves_are_used:
            return None
        self._curves_are_used = True
        places = [self._places(values) for values in earlier[: len(self._errors)]]
        inside = [number for number, own in enumerate(places) if own]
        errors = np.array(self._errors)[inside]
        scored = errors[np.isfinite(errors)]
        if not can_fit(len(scored), len(self._axes)):
            return None
        table = np.array([list(own.values()) for own in places if own])
        return _values_at(self._axes, lowest_point(self._axes, table, np.minimum(errors, scored.max())))

    def _places(self, values: Values) -> dict[str, float | None]:
        """Give a trial's places. There are none for a default outside the ranges."""
        places = {name: axis.place(values.get(name)) for name, axis in self._axes.items()}
        return {} if None in places.values() else places

    def _tell(self, number: int, values: Values) -> None:
        """Tell the sampler of a trial. One beyond the horizon counts as running, so that the next keeps away."""
        from optuna.trial import TrialState, create_trial

        if not (places := self._places(values)):
            return
        is_known = number < len(self._errors)
        trial = create_trial(
            state=TrialState.COMPLETE if is_known else TrialState.RUNNING,
            value=self._errors[number] if is_known else None,
            params=places,
            distributions=self._distributions,
        )
        self._study.add_trial(trial)
