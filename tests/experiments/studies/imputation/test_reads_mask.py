"""The mask `reads`, the other masks on shallow calls, and the depth that equals a chip."""

import io

import numpy as np
import pandas as pd
import pytest
from small_windows import cut_small

import bred
import sequenced
from campaigns import population
from held_out import write
from imputesweep import open_results
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from plans import plan_of, run_here
from support import imputesweep

HERD = bred.herd(1, size=50, generations=3, markers=500)
GENOTYPES = bred.genotypes(HERD, errors=0)
UNEVEN = np.random.default_rng(0).gamma(0.5, 8, (500, 1))
READS = sequenced.draw_reads(np.random.default_rng(0), HERD.counts, UNEVEN, 0.002)


def hidden(herd, mask="reads", replicate=0, **given):
    mask = IMPUTATION.masks[mask]
    return list(mask.hide(herd, Seeds(1, replicate), mask.design(herd, mask.parameters(**given))[0]))


def imported(folder, reads=READS, genotypes=GENOTYPES):
    truth = import_truth(
        Source(path=sequenced.write_reads(folder / "r.vcf", genotypes, reads)), folder / "r.zarr"
    ).truth
    return Population(truth, ("1",))


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return population(tmp_path_factory.mktemp("known") / "t.zarr", HERD.alleles)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("real"))


def test_drawn_reads_have_the_depth_error_and_unevenness_that_were_asked_for(known):
    ((observed, answer),) = hidden(known, depth=4, base_error=0.03, unevenness=0.5)
    depth = observed.reads.sum(axis=2)
    assert depth.mean() == pytest.approx(4, rel=0.08)
    assert depth.mean(axis=1).std() / depth.mean() == pytest.approx(0.5, rel=0.1)
    assert observed.reads[answer.calls == 0][:, 1].sum() / depth[answer.calls == 0].sum() == pytest.approx(
        0.03, rel=0.1
    )
    assert answer.hidden.all()
    assert np.array_equal(observed.calls, sequenced.hard_calls(observed.reads))
    assert (hidden(known, depth=1, base_error=0.03, unevenness=0.5)[0][0].reads.sum(axis=2) <= depth).all()


def test_reads_and_a_chip_have_the_same_targets_and_panel(known):
    (with_reads, of_reads), (on_chip, of_chip) = (
        *hidden(known, targets=20),
        *hidden(known, "array", every=5, targets=20),
    )
    assert np.array_equal(of_reads.targets, of_chip.targets)
    assert np.array_equal(with_reads.panel, on_chip.panel)


def test_the_truth_of_thinned_reads_is_right_and_its_calls_and_markers_keep_usual_depths(real):
    parts = [hidden(real, replicate=replicate, depth=1)[0] for replicate in range(12)]
    for observed, answer in parts:
        left_out = READS[:, answer.targets] - observed.reads
        assert left_out.min() == 0
        assert left_out.sum(axis=2)[answer.hidden].min() >= 10
        assert np.mean((answer.calls != HERD.counts[:, answer.targets])[answer.hidden]) < 0.005
    depth, scored = np.array([(one.reads.sum(axis=2), answer.hidden) for one, answer in parts]).swapaxes(0, 1)
    assert depth.mean() == pytest.approx(1, rel=0.2)
    assert depth[scored > 0].mean() == pytest.approx(1, rel=0.3)
    assert np.average(depth.mean(axis=2), weights=scored.sum(axis=2)) == pytest.approx(1, rel=0.3)


def test_markers_of_one_tag_keep_the_same_reads(tmp_path):
    twice = GENOTYPES.isel(variants=np.arange(500).repeat(2))
    twice.variant_position[1::2] += 20
    reads = READS.repeat(2, axis=0)
    ((observed, _),) = hidden(imported(tmp_path, reads, twice), depth=1)
    assert np.array_equal(observed.reads[::2], observed.reads[1::2])


@pytest.mark.parametrize("which", ["known", "real"])
def test_windows_get_the_same_reads(which, request, monkeypatch):
    herd = request.getfixturevalue(which)
    ((whole, _),) = hidden(herd, depth=1)
    cut_small(monkeypatch, 150, near=4, far=1)
    cores = [observed.reads[observed.in_core] for observed, _ in hidden(herd, depth=1)]
    assert len(cores) > 2
    assert np.array_equal(np.concatenate(cores), whole.reads)


@pytest.mark.parametrize("given", [{"mask": "random", "rate": 0.2}, {"mask": "array", "every": 3}])
def test_other_masks_score_no_shallow_call_and_show_no_read_of_a_hidden_one(given, real):
    ((observed, answer),) = hidden(real, **given)
    assert READS[:, answer.targets].sum(axis=2)[answer.hidden].min() >= 10
    assert not observed.reads[observed.calls < 0].any()
    assert np.array_equal(observed.reads[observed.calls >= 0], READS[:, answer.targets][observed.calls >= 0])


@pytest.mark.parametrize(
    ("given", "message"),
    [({"depth": 9}, "is over the"), ({"targets": 10}, "a panel needs sure calls"), ({"base_error": 0.1}, "their own")],
)
def test_what_real_reads_cannot_give_is_refused(given, message, real):
    with pytest.raises(InputError, match=message):
        hidden(real, **given)


def test_reads_with_no_truth_in_them_are_refused(tmp_path):
    with pytest.raises(InputError, match="only 0 calls have enough reads"):
        hidden(imported(tmp_path, READS.clip(max=2)))


def test_other_reads_behind_the_same_calls_are_another_scenario(tmp_path):
    scenario = '[[scenarios]]\nmask = "random"\n'
    (tmp_path / "c.toml").write_text(f'[populations.a]\npath = "r.vcf"\n{scenario}[[settings]]\nalgorithm = "hmm"')
    keys = set()
    for reads in READS, READS + (READS > 30):
        sequenced.write_reads(tmp_path / "r.vcf", GENOTYPES, np.where((READS > 0).all(axis=2)[..., None], READS, reads))
        keys.add(plan_of(tmp_path / "c.toml").scenarios[0].key)
    assert len(keys) == 2


@pytest.mark.needs("time")
def test_the_report_gives_the_depth_that_equals_a_chip(tmp_path):
    write(tmp_path / "herd.vcf", GENOTYPES)
    scenarios = ['mask = "reads"\ndepth = [0.02, 0.1, 1]', 'mask = "array"\nevery = 10']
    blocks = "".join(f"[[scenarios]]\n{block}\ntargets = 10\n" for block in scenarios)
    campaign = tmp_path / "c.toml"
    campaign.write_text(f'replicates = 2\n[populations.a]\npath = "herd.vcf"\n{blocks}[[settings]]\nalgorithm = "hmm"')
    run_here(plan_of(campaign))
    results, table = open_results(campaign), pd.read_csv(io.StringIO(imputesweep("table", campaign, "depths").stdout))
    *errors, of_chip = results["genotype_error"].mean("replicate").values[:, 0]

    assert table["error"].tolist() == pytest.approx([*errors, 0.9 * of_chip])
    depth = table["equal_depth"].iloc[-1]
    assert np.exp(np.interp(np.log(depth), np.log([0.02, 0.1, 1]), np.log(errors))) == pytest.approx(0.9 * of_chip)
    assert imputesweep("report", campaign).returncode == 0
    assert f"The chip every=10 equals {depth:.2g}x." in (tmp_path / "c.out" / "report.html").read_text()
