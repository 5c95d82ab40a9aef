"""A panel keeps the phase that it has, and only the rest is filled in."""

from dataclasses import replace

import numpy as np
import pytest

from campaigns import mosaics, population
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.seeds import Seeds, named_rng
from imputesweep.experiments.designs import cheap_chip
from imputesweep.experiments.designs.known_phase import anchors_of, turned
from imputesweep.experiments.imputation import hmm
from imputesweep.experiments.imputation.phasers import PHASERS
from imputesweep.experiments.studies.imputation import masks
from imputesweep.orchestrator.planning.keys import design_values
from imputesweep.storage.genotypes import allele_counts
from repeated import gametes

MARKERS, PANEL = 400, 60


@pytest.fixture(scope="module")
def herd():
    """(markers, 80, 2): each haplotype is a recombinant of two of twelve founders."""
    rng = np.random.default_rng(1)
    founders = rng.integers(2, size=(MARKERS, 12), dtype=np.int8)
    haplotypes = [gametes(rng, founders[:, rng.choice(12, 2, replace=False)], 1) for _ in range(160)]
    return np.hstack(haplotypes).reshape(MARKERS, 80, 2)


def prepared(observed, phaser="hmm"):
    algorithm = PHASERS[phaser]
    return algorithm.run(observed, named_rng(1), algorithm.parameters()).into(observed)


def observed_with(herd, alleles, phased):
    typed = np.arange(MARKERS) % 10 == 0
    calls = np.where(typed[:, None], allele_counts(herd[:, PANEL:]), np.int8(-1))
    return Observed(np.arange(1, MARKERS + 1) * 250_000, np.arange(MARKERS) / 4, calls, typed, alleles, phased)


def test_one_missing_call_of_24000_gives_the_error_of_the_complete_panel(herd):
    def error(observed):
        return (hmm.impute(observed, named_rng(2), hmm.Hmm()).calls != allele_counts(herd[:, PANEL:])).mean()

    alleles = herd[:, :PANEL].copy()
    alleles[200, 7] = -1
    complete = error(observed_with(herd, herd[:, :PANEL], None))
    kept = error(prepared(observed_with(herd, alleles, np.ones((MARKERS, PANEL), bool))))
    assert complete > 0 and kept == pytest.approx(complete, rel=0.01)


@pytest.mark.parametrize("phaser", ["hmm", pytest.param("beagle", marks=pytest.mark.needs("beagle"))])
def test_known_phase_stays_and_the_rest_goes_on_the_right_haplotype(herd, phaser):
    true, rng = herd[:, :PANEL], np.random.default_rng(2)
    missing = rng.random(true.shape[:2]) < 0.05
    phased = rng.random(missing.shape) > 0.1
    phased[:, :10] = False  # samples with no phase
    phased[300:, 10:20] = False  # samples whose first phase set ends there
    alleles = np.where(phased[..., None], true, np.sort(true, axis=-1))
    alleles[missing] = -1
    found = prepared(observed_with(herd, alleles, phased), phaser).panel

    np.testing.assert_array_equal(found[phased & ~missing], true[phased & ~missing])
    np.testing.assert_array_equal(allele_counts(found)[~missing], allele_counts(true)[~missing])
    for unknown in (missing, ~phased):
        heterozygous = (unknown & (allele_counts(true) == 1))[:, 20:]
        assert (found != true)[:, 20:][heterozygous].mean() < 0.05  # half would be, on a random haplotype


def test_each_call_turns_with_its_nearest_anchor():
    rng = np.random.default_rng(3)
    given = mosaics(samples=8)
    found = np.where(rng.random((60, 8, 1)) < 0.5, given, given[..., ::-1])
    anchors = anchors_of(allele_counts(given), rng.random((60, 8)) < np.linspace(0, 0.8, 8))
    expected = found.copy()
    for marker, sample in np.ndindex(60, 8):
        nearest = min(np.flatnonzero(anchors[:, sample]), key=lambda at: abs(at - marker), default=None)
        if nearest is not None and found[nearest, sample, 0] != given[nearest, sample, 0]:
            expected[marker, sample] = found[marker, sample, ::-1]
    np.testing.assert_array_equal(turned(found, given, anchors), expected)


def test_every_route_to_a_panel_keeps_its_phase(tmp_path):
    genotype = mosaics(missing=0.02)
    herd = population(tmp_path / "t.zarr", genotype)
    design, _ = masks.design_array(herd, masks.ArrayMask(every=3, targets=5))
    ((measured, _),) = masks.hide_array(herd, Seeds(1, 0), design)
    chip, _ = cheap_chip.design_chip(herd, cheap_chip.ChipMask(every=3), 25, 25)
    (bred,) = cheap_chip.hide(herd, Seeds(1, 0), chip, np.arange(5), np.arange(5, 30)).chromosomes
    for observed in (measured, bred):
        known = observed.panel >= 0
        assert (prepared(observed).panel == observed.panel)[known].all()
        assert not (prepared(replace(observed, panel_phased=None)).panel == observed.panel)[known].all()


@pytest.mark.parametrize(
    ("phased", "missing", "inbred", "keyed"),
    [(True, 0.02, False, True), (True, 0, False, False), (False, 0.02, False, False), (True, 0.02, True, False)],
)
def test_only_a_panel_with_gaps_and_some_phase_gets_a_new_key(tmp_path, phased, missing, inbred, keyed):
    herd = population(tmp_path / "t.zarr", mosaics(missing=missing, inbred=inbred), phased=phased)
    array, _ = masks.design_array(herd, masks.ArrayMask(every=3))
    chip, _ = cheap_chip.design_chip(herd, cheap_chip.ChipMask(every=3), 20, 20)
    assert ["keeps_phase" in design_values(design) for design in (array, chip)] == [keyed, keyed]
