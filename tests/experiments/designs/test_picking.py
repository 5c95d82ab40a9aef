"""The methods behind designed chips and covering panels, beside their naive twins."""

from itertools import product

import numpy as np
import pytest

from campaigns import mosaics, population
from imputesweep.experiments.designs import carriers, covering, informative, tagging
from imputesweep.experiments.designs.chips import Chip
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.pedigrees.pedigree import number

NONE = np.zeros(0, np.intp)


def pool_of(markers, size):
    calls, diversity = tagging.centred(allele_counts(mosaics(3, 40, markers, missing=0.05)))
    nowhere = np.zeros(markers, bool)
    return tagging.Pool(calls, diversity, np.linspace(0, size, markers), ~nowhere, nowhere, markers / size)


def unexplained(pool, chip):
    """The variance that is left, by regressions on the whole chip."""
    calls, distance = pool.calls / tagging.SCALE, abs(pool.place[:, None] - pool.place)
    counts = calls @ calls.T / calls.shape[1] * np.exp(-distance / tagging.COUNT_REACH)
    descent = np.outer(pool.diversity, pool.diversity) * np.exp(-distance / tagging.DESCENT_REACH)
    left = 0
    for whole, noise in (counts, tagging.COUNT_NOISE), (tagging.DESCENT_VARIANCE * descent, tagging.DESCENT_NOISE):
        among = whole[np.ix_(chip, chip)] + noise * np.eye(len(chip))
        left += np.trace(whole) - np.sum(whole[chip] * np.linalg.solve(among, whole[chip]))
    return left


def test_markers_are_added_and_exchanged_as_whole_regressions_would_have_it():
    pool, chip = pool_of(40, 5), []

    def best():
        return min(set(range(40)) - set(chip), key=lambda marker: unexplained(pool, [*chip, marker]))

    markers, gains = tagging.ranked(pool, 1)
    while len(chip) < len(markers):
        chip.append(best())
    assert markers.tolist() == chip
    assert gains[1] == pytest.approx(unexplained(pool, chip[:1]) - unexplained(pool, chip[:2]), rel=1e-4)
    for _ in range(tagging.SWEEPS):
        for marker in sorted(chip):
            chip.remove(marker)
            chip.append(best())
    assert np.flatnonzero(tagging.exchanged(pool, markers)).tolist() == sorted(chip) != sorted(markers)


def test_a_chromosome_in_stretches_gets_about_as_good_a_chip_as_a_whole_one(monkeypatch):
    pool, left = pool_of(400, 80), []
    for core in (20, 400):
        monkeypatch.setattr(tagging, "CORE", core)
        markers, gains = tagging.ranked(pool, 1.5)
        left.append(unexplained(pool, np.flatnonzero(tagging.exchanged(pool, markers[np.argsort(-gains)[:80]]))))
    assert left[0] == pytest.approx(left[1], rel=0.02)


@pytest.mark.parametrize("size", [4, 30, 600])
def test_a_chip_has_its_size_and_two_markers_even_of_a_chromosome_that_tells_nothing(tmp_path, size):
    """The third is a scaffold, and has no claim to any."""
    herd = population(tmp_path / "t.zarr", mosaics(1, markers=600), 0 * mosaics(2), mosaics(3, markers=3, missing=0.9))
    brief, _ = informative.brief_of(herd, Chip(chip_size=size, pick="informative"))
    for panel in (np.arange(20), np.arange(1)):
        chip = informative.designed_chip(herd, brief, panel)
        assert chip.sum() == size
        assert chip[herd.spans()["2"]].sum() >= 2


def dense(one, n_samples):
    copies = np.zeros((n_samples, one.haplotype.max() + 1))
    np.add.at(copies, (one.sample, one.haplotype), one.copies)
    return copies


def test_phasing_a_marker_at_a_time_agrees_with_em_over_all_pairs(monkeypatch):
    monkeypatch.setattr(carriers, "EM_STEPS", 200)
    calls = allele_counts(mosaics(5, 80, markers=4))
    haplotypes = np.array(list(product((0, 1), repeat=4)))
    fits = (haplotypes[:, None] + haplotypes == calls.T[:, None, None]).all(axis=3)
    copies = np.ones((1, 16))
    for _ in range(200):
        chance = fits * np.outer(copies.sum(axis=0), copies.sum(axis=0))
        copies = 2 * chance.sum(axis=2) / chance.sum(axis=(1, 2))[:, None]
    found = dense(next(carriers.from_calls(calls)), 80)
    assert found @ found.T == pytest.approx(copies @ copies.T, abs=0.01)


def test_the_lazy_choice_is_that_of_trying_every_candidate_each_time():
    calls = allele_counts(mosaics(6, 40, markers=32, missing=0.02))
    calls[:, 5] = -1
    stretches = list(carriers.from_calls(calls))
    copies = np.hstack([dense(one, 40) for one in stretches])

    weights = np.concatenate([np.full(one.haplotype.max() + 1, one.weight) for one in stretches])

    def gain(sample):
        lacking = weights * (1 - covering.SURE * np.minimum(copies[panel], 1)).prod(axis=0)
        others = [peer for peer in range(20, 40) if peer != sample]
        return copies[others].sum(axis=0) @ (lacking * np.minimum(copies[sample], 1))

    panel = [0]
    for _ in range(8):
        panel.append(max(set(range(30)) - set(panel), key=gain))
    choice = covering.Choice(np.arange(1, 30), np.arange(20, 40), np.array([0]), 8)
    assert covering.most_covering(stretches, 40, choice) == panel[1:]
    assert 5 not in panel


def test_a_pedigree_gives_the_sires_of_the_largest_families_first():
    records = {f"{sire}{i}": (sire, "") for sire, n in {"small": 6, "large": 12}.items() for i in range(n)}
    names = [*records, "small", "large"]
    everyone = np.arange(len(names))
    stretches = carriers.from_pedigree(number(records, names), everyone, np.random.default_rng(0))
    chosen = covering.most_covering(stretches, len(names), covering.Choice(everyone, everyone, NONE, 2))
    assert [names[sample] for sample in chosen] == ["large", "small"]
