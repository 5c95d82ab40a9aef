"""The checks that a plug-in's author can run, each against an imputer that breaks just that promise."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from imputesweep import Algorithm, check_algorithm
from imputesweep.experiments.imputation import naive

MISTAKES = {
    "not an imputesweep.Estimate": lambda good: good.calls,
    "`calls` should be an array of int8": lambda good: replace(good, calls=good.calls.astype(int)),
    "`dosage` should be an array of float32": lambda good: replace(good, dosage=good.dosage.T),
    "`calls` does not give the observed calls back": lambda good: replace(good, calls=2 - good.calls),
    "`calls` should be 0, 1 or 2": lambda good: replace(good, calls=at_uncalled_marker(good.calls, 3)),
    "a number from 0 to 2": lambda good: replace(good, dosage=at_uncalled_marker(good.dosage, np.nan)),
    "do not add up": lambda good: replace(good, haplotypes=np.zeros((*good.calls.shape, 2), np.int8)),
    "`r2` should have": lambda good: replace(good, r2=np.full(len(good.calls), 1.5)),
    "`chosen` has depth": lambda good: replace(good, chosen={"depth": 3}),
    "the same seed": lambda good: replace(
        good, dosage=at_uncalled_marker(good.dosage, np.random.default_rng().random())
    ),
}


def at_uncalled_marker(values, value):
    values[5] = value
    return values


def mistaken(mistake, observed, rng, parameters):
    return MISTAKES[mistake](naive.mean(observed, rng, parameters))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_broken_promise_is_named(mistake):
    with pytest.raises(AssertionError, match=f"on inbred samples with gaps: .*{mistake}"):
        check_algorithm(Algorithm(partial(mistaken, mistake)))


def test_a_declared_number_may_be_reported():
    check_algorithm(Algorithm(partial(mistaken, "`chosen` has depth"), reports=["depth"]))


def test_a_function_that_no_worker_can_import_is_refused():
    with pytest.raises(AssertionError, match="cannot reach the workers"):
        check_algorithm(Algorithm(lambda observed, rng, parameters: naive.mean(observed, rng, parameters)))
