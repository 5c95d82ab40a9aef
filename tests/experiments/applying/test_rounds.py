import numpy as np

from imputesweep.experiments.applying.rounds import plan_rounds

MARKERS = np.arange(100)


def planned(chips, n_samples, n_wanted=None):
    """Each round as (its chip, the markers that it delivers, the reference's chips, the lifted chips)."""
    chip_of = np.repeat(np.arange(len(chips), dtype=np.int32), n_samples)
    rounds = plan_rounds(np.column_stack(chips), chip_of, n_wanted or len(chip_of))
    return [(one.chip, int(one.taken.sum()), set(chip_of[one.reference]), set(chip_of[one.lifted])) for one in rounds]


def test_nested_chips_take_one_round():
    assert planned([MARKERS % 10 == 0, MARKERS % 2 == 0, MARKERS >= 0], [500, 100, 60]) == [(2, 100, {2}, {0, 1})]


def test_chips_with_nearly_the_same_markers_fill_each_other():
    assert planned([MARKERS < 96, MARKERS > 3], [60, 70]) == [(1, 100, {0, 1}, set())]


def test_each_of_two_overlapping_chips_lifts_the_other():
    assert planned([MARKERS < 70, MARKERS >= 40], [60, 60]) == [(0, 70, {0}, {1}), (1, 30, {1}, {0})]


def test_a_few_dense_samples_give_only_the_markers_that_they_alone_have():
    chips = [MARKERS % 10 == 0, MARKERS % 2 == 0, MARKERS >= 0]
    assert planned(chips, [50, 500, 3]) == [(2, 50, {2}, {0, 1}), (1, 50, {1, 2}, {0})]


def test_the_population_is_lifted_only_where_it_knows_more_than_the_targets():
    chips = [MARKERS % 10 == 0, MARKERS % 10 == 1, MARKERS % 2 == 0, MARKERS >= 0]
    assert planned(chips, [20, 100, 100, 60], n_wanted=20) == [(3, 100, {3}, {0, 2})]
