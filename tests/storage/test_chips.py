"""Finding chips from patterns of calls."""

import numpy as np
import pytest

from imputesweep.storage import call_patterns
from imputesweep.storage.chips import MOST_CHIPS, find_chips

N = 1200
ROWS = np.arange(N)
ALL = np.ones(N, bool)


def every(step, start=0):
    return ROWS % step == start


def drawn(share, seed):
    return np.random.default_rng(seed).random(N) < share


def herd(*batches, seed=0):
    """Make known calls and batch numbers from (markers, samples, no-call rate or its range), in a shuffled order."""
    rng = np.random.default_rng(seed)
    columns = [
        markers[:, None] & (rng.random((N, n)) >= rng.uniform(*np.broadcast_to(rate, 2), n))
        for markers, n, rate in batches
    ]
    batch = np.repeat(np.arange(len(batches)), [n for _, n, _ in batches])
    order = rng.permutation(len(batch))
    return np.hstack(columns)[:, order], batch[order]


def found(known, declared=None):
    return find_chips(lambda rows: known[rows], len(known), declared)


MIXTURES = {
    "nested": [(ALL, 30), (every(4), 30), (every(20), 30)],
    "overlapping": [(drawn(0.6, 1), 20), (drawn(0.5, 2), 20), (drawn(0.1, 3), 20)],
    "four fifths": [(ALL, 30), (~every(5), 30)],
    "two dense": [(ALL, 2), (every(10), 2000)],
    "one dense": [(ALL, 1), (every(10), 200)],
    "two sparse": [(ALL, 200), (every(2), 2)],
    "one sparse": [(ALL, 200), (every(10), 1)],
    "three alone": [(ALL, 200), (every(2), 1), (every(7), 1), (every(11, 1), 1)],
    "two in all": [(ALL, 1), (every(10), 1)],
}


@pytest.mark.parametrize("rate", [0, 0.1, (0, 0.1)], ids=str)
@pytest.mark.parametrize("mixture", MIXTURES)
def test_chips_are_found_densest_first(mixture, rate):
    known, batch = herd(*[(markers, n, rate) for markers, n in MIXTURES[mixture]])
    chips = found(known)
    assert chips.of_sample.tolist() == batch.tolist()
    assert not (known & ~chips.typed[:, chips.of_sample]).any()
    assert chips.typed.any(axis=1).all()
    for chip, (markers, n) in enumerate(MIXTURES[mixture]):
        if chip and n >= 20:
            assert chips.typed[:, chip].tolist() == markers.tolist()
            assert chips.names[chip] == f"{markers.sum()} markers"


ONE_CHIP = {
    "no-calls": [(ALL, 100, (0, 0.3))],
    "a batch with gaps": [(ALL, 100, 0), (ALL, 30, 0.6)],
    "a small batch with gaps": [(ALL, 100, 0), (ALL, 3, 0.6)],
    "a few lines with gaps": [(ALL, 4, 0.6)],
    "bad samples with the same weak markers": [(ALL, 100, 0.01), (drawn(0.75, 1), 2, 0.1)],
    "Y": [(ALL, 50, 0.01), (ROWS < 0.8 * N, 50, 0.01)],
    "failed markers": [(drawn(0.95, 1), 50, 0.02), (drawn(0.95, 2), 50, 0.02), (ALL, 3, 0.02)],
    "empty wells": [(ALL, 50, 0.01), (ALL, 2, 0.995), (~ALL, 2, 0), (every(300), 3, 0)],
    "no calls at all": [(~ALL, 5, 0)],
}


@pytest.mark.parametrize("case", ONE_CHIP)
def test_gaps_make_no_chip(case):
    chips = found(herd(*ONE_CHIP[case])[0])
    assert chips.names == ("1200 markers",)
    assert chips.typed.all()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("n", "spread"), [(30, 1), (200, 1), (200, 2), (200, 3)])
def test_uneven_sequencing_makes_no_chip(n, spread, seed):
    rng = np.random.default_rng(seed)
    known = rng.poisson(rng.lognormal(-0.5, spread, (N, 1)) * rng.lognormal(0, 0.8, n)) > 0
    known[:, 1] = known[:, 0]  # a line that was entered twice
    assert len(found(known).names) == 1


@pytest.mark.parametrize("times", [2, 6])
def test_gaps_that_were_copied_from_fewer_lines_make_no_chip(times):
    known, _ = herd((ALL, 80, (0.3, 0.7)), (ALL, 1, 0.95))
    assert len(found(known.repeat(times, axis=1)).names) == 1


def test_lines_with_gaps_that_keep_to_some_markers_are_a_chip():
    known, batch = herd((ALL, 40, 0.01), (every(3), 60, (0.4, 0.8)))
    chips = found(known)
    assert chips.of_sample.tolist() == batch.tolist()
    assert chips.typed[:, 1].tolist() == every(3).tolist()


def test_bad_samples_and_empty_wells_go_to_the_sparsest_chip_that_covers_them():
    on_dense = [(ALL, 30, 0), (ALL, 3, 0.5), (every(400, 1), 1, 0)]
    known, batch = herd(*on_dense, (every(4), 30, 0), (every(4), 3, 0.5), (every(400), 1, 0))
    assert found(known).of_sample.tolist() == (batch // 3).tolist()


def test_a_stray_call_adds_no_marker_to_a_chip():
    known, batch = herd((ALL, 10, 0), (every(10), 100, 0))
    known[1, np.flatnonzero(batch)[0]] = True
    assert found(known).names == ("1200 markers", "120 markers")


def test_declared_names_are_kept_joined_and_told_apart():
    known, batch = herd((ALL, 9, 0), (ALL, 9, 0), (every(4), 9, 0), (every(10), 9, 0), (~ALL, 1, 0))
    chips = found(known[:, np.argsort(batch)], np.array(["may", "june", "old", "old", "june"])[np.sort(batch)])
    assert chips.names == ("may+june", "old (300 markers)", "old (120 markers)")
    assert chips.describe() == (
        "19 samples on may+june (1200 markers), 9 samples on old (300 markers), 9 samples on old (120 markers)"
    )


def test_a_file_of_its_own_shows_that_a_sample_is_on_another_chip():
    known, batch = herd((ALL, 20, 0), (drawn(0.7, 1), 1, 0))
    assert len(found(known).names) == 1
    assert found(known, np.array(["HD", "new"])[batch]).names == ("HD", "new")


def test_chips_of_one_size_get_different_names():
    assert found(herd((every(2), 5, 0), (every(2, 1), 5, 0))[0]).names == ("600 markers", "600 markers no. 2")


def test_the_number_of_chips_is_limited():
    known, _ = herd((ALL, 10, 0), *[(drawn(0.2, seed), 6, 0) for seed in range(30)])
    chips = found(known)
    assert MOST_CHIPS - 2 <= len(chips.names) <= MOST_CHIPS
    assert not (known & ~chips.typed[:, chips.of_sample]).any()


def test_large_data_are_judged_by_some_markers_and_read_in_blocks(monkeypatch):
    for name, value in {"MOST_BITS": 1, "FEWEST_ROWS": 1100, "BLOCK_CALLS": 1}.items():
        monkeypatch.setattr(call_patterns, name, value)
    known, batch = herd((ALL, 30, 0.02), (every(10), 30, 0.02))
    asked = []
    chips = find_chips(lambda rows: asked.append(len(rows)) or known[rows], N)
    assert chips.of_sample.tolist() == batch.tolist()
    assert chips.typed[:, 1].tolist() == every(10).tolist()
    assert max(asked) < 1100
