"""Designed chips and covering panels in scenarios, and the lists to order."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_windows import cut_small
from typer.testing import CliRunner

import imputesweep
from campaigns import genotypes_of, mosaics, population, write_campaign, write_vcf
from imputesweep.experiments.contract.mask import Others
from imputesweep.experiments.contract.parameters import validate
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs import cheap_chip, covering, informative
from imputesweep.experiments.report.data import populations_described
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.orchestrator.cli import app
from imputesweep.orchestrator.planning.keys import scenario_key
from imputesweep.storage.errors import InputError
from imputesweep.storage.genotypes import text
from imputesweep.storage.truths.writer import write_truth
from plans import plan_of, run_here

ARRAY = IMPUTATION.masks["array"]
CALLS = [mosaics(seed, samples=40) for seed in (1, 2)]
DESIGNED = {"chip_size": 16, "pick": "informative"}
COVERING = {"panel_size": 8, "panel_pick": "covering"}


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    return population(tmp_path_factory.mktemp("picks") / "t.zarr", *CALLS)


def with_sires(path, sires):
    """Untyped sires, which the calls cannot rule out."""
    parents = text([[f"sire{i % sires}", ""] for i in range(40)])
    chromosomes = [genotypes_of(calls, str(number), parent_id=parents) for number, calls in enumerate(CALLS, 1)]
    info = {"breed": ["a", "b"] * 20}
    return Population(write_truth(path, chromosomes, origin="test", sample_info=info), ("1", "2"))


def designs(herd, *blocks, folder=None):
    masks = [validate(ARRAY.parameters, values, folder or herd.truth.path.parent) for values in blocks]
    return [one.design for mask in masks for one in ARRAY.expand(herd, mask, Others(4, masks, lambda design: None))]


def hide(herd, design, replicate=0):
    return list(ARRAY.hide(herd, Seeds(1, replicate), design))


def chip_of(parts):
    return np.concatenate([observed.typed for observed, _ in parts])


def panel_of(parts, calls=CALLS):
    panel = parts[0][0].panel
    return {sample for sample in range(40) if (panel == calls[0][:, [sample]]).all(axis=(0, 2)).any()}


def redrawn(where):
    """The calls, with others at these (markers, samples) of both chromosomes."""
    where = np.broadcast_to(where, (120, 40)).reshape(2, 60, 40, 1)
    return [np.where(where[i], mosaics(7 + i, samples=40), CALLS[i]) for i in (0, 1)]


def test_a_chip_follows_the_calls_of_its_panel_and_of_nobody_else(herd, tmp_path):
    def hidden_in(other):
        return hide(other, *designs(other, DESIGNED | {"panel_size": 20}))

    parts = hidden_in(herd)
    in_panel = np.isin(np.arange(40), list(panel_of(parts)))
    assert chip_of(parts).sum() == 16
    assert not in_panel[parts[0][1].targets].any()
    assert (chip_of(hidden_in(population(tmp_path / "a.zarr", *redrawn(~in_panel)))) == chip_of(parts)).all()
    assert (chip_of(hidden_in(population(tmp_path / "b.zarr", *redrawn(in_panel)))) != chip_of(parts)).any()


def test_a_panel_follows_neither_the_hidden_markers_nor_the_targets(herd, tmp_path):
    parts = hide(herd, *designs(herd, COVERING | {"every": 4}))
    calls = redrawn(~chip_of(parts)[:, None] | np.isin(np.arange(40), parts[0][1].targets))
    other = population(tmp_path / "t.zarr", *calls)
    assert panel_of(hide(other, *designs(other, COVERING | {"every": 4})), calls) == panel_of(parts)

    random, usual = designs(herd, {"every": 4, "panel_size": 8, "panel_pick": "random"}, {"every": 4, "panel_size": 8})
    assert random == usual
    assert (hide(herd, random)[0][1].targets == parts[0][1].targets).all()
    assert len(panel_of(parts)) == 8
    assert panel_of(parts) != panel_of(hide(herd, random))


@pytest.mark.parametrize("pick", ["even", "maf", "informative"])
def test_a_chip_holds_the_required_markers_and_none_of_the_excluded(herd, tmp_path, pick):
    (tmp_path / "must.csv").write_text("chromosome,marker\n1,m1_3\n1,m1_4\n2,m2_59\n9,unknown7\n")
    (tmp_path / "bad.txt").write_text("\n".join(f"m1_{i}" for i in range(10, 50)))
    values = DESIGNED | {"pick": pick, "required_markers": "must.csv", "excluded_markers": "bad.txt"}
    chip = chip_of(hide(herd, *designs(herd, values, folder=tmp_path)))
    assert chip[[3, 4, 119]].all()
    assert not chip[10:50].any()
    assert chip.sum() == 16 or (pick != "informative" and 14 <= chip.sum() < 16)


@pytest.mark.parametrize("further", [{}, COVERING])
def test_rival_chips_are_scored_on_the_same_markers(herd, further):
    fixed = [further | {"same_markers": True, "every": every} for every in (5, 7)]
    designed = DESIGNED | {"same_markers": True, "panel_size": further.get("panel_size")}
    replicates = [hide(herd, design) for design in designs(herd, *fixed, designed)]
    unscored = ~np.any([chip_of(parts) for parts in replicates], axis=0)
    for parts in replicates:
        assert (np.concatenate([answer.hidden.any(axis=1) for _, answer in parts]) == unscored).all()


def test_a_replicate_is_designed_once_and_alike_in_windows(herd, monkeypatch):
    blocks = designs(herd, DESIGNED, COVERING | {"every": 4})
    whole = [hide(herd, design, 5) for design in blocks]
    made = [cached.cache_info().misses for cached in (informative._design, covering._cover)]
    cut_small(monkeypatch, 20, near=2, far=1)
    cut = [hide(replace(herd, lean=True), design, 5) for design in blocks]
    assert [cached.cache_info().misses for cached in (informative._design, covering._cover)] == made
    assert len(cut[0]) > 2
    assert (np.concatenate([one.typed[one.in_core] for one, _ in cut[0]]) == chip_of(whole[0])).all()


def test_both_go_with_groups_a_middle_chip_and_a_pedigree(tmp_path):
    herd = with_sires(tmp_path / "a.zarr", 4)
    both = DESIGNED | COVERING | {"cover_by": "pedigree"}
    grouped = {"groups": "breed", "target_group": "a", "panel": "B", "middle_size": 3, "middle_every": 2}
    parts = hide(herd, *designs(herd, both | grouped))
    assert [sample % 2 for sample in panel_of(parts)] == [1] * 8
    assert sum(observed.chip_typed[:, 0].sum() for observed, _ in parts) == 16
    parts = hide(herd, *designs(herd, both | {"leave_out": "sire"}))
    assert not {sample % 4 for sample in panel_of(parts)} & set(parts[0][1].targets % 4)
    assert len(designs(herd, both | {"groups": "breed", "target_group": "a", "panel": "A+E"})) == 2

    herds = herd, with_sires(tmp_path / "b.zarr", 5)
    keys = {scenario_key(IMPUTATION, 1, one, "array", *designs(one, both)).partition("+")[0] for one in herds}
    assert len(keys) == 2  # or a setting that reads no pedigree would keep the other's results


def test_the_chips_of_the_other_studies_are_designed_from_their_panels(herd):
    design, _ = cheap_chip.design_chip(herd, cheap_chip.ChipMask(**DESIGNED), 20, 39)
    gaps = cheap_chip.hide(herd, Seeds(1, 0), design, np.arange(20, 40), np.arange(20))
    typed = np.concatenate([observed.typed for observed in gaps.chromosomes])
    assert (typed == informative.designed_chip(herd, design.brief, np.arange(20))).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (DESIGNED | {"chip_size": 3}, "each chromosome needs 2 markers to be imputed, so give 4 or more"),
        (DESIGNED | {"chip_size": 120}, "leaves nothing to impute"),
        (DESIGNED | {"required_markers": "first.txt"}, "cannot hold the 60 `required_markers`"),
        (DESIGNED | {"required_markers": "first.txt", "chip_size": 61}, "60 markers must be on the chip, so give 62"),
        (DESIGNED | {"excluded_markers": "first.txt", "chip_size": 61}, "`excluded_markers` leaves 60 markers"),
        (DESIGNED | {"required_markers": "first.txt", "excluded_markers": "first.txt"}, "both list 'm1_0'"),
        (DESIGNED | {"assembly": "first.txt"}, "needs a fixed chip"),
        (DESIGNED | COVERING, 'add cover_by = "pedigree"'),
        ({"every": 4, "required_markers": "first.txt"}, "chooses the markers of a `chip_size`"),
        ({"every": 4, "panel_pick": "covering"}, "chooses the samples of a `panel_size`"),
        ({"every": 4, "cover_by": "chip"}, "belongs with panel_pick"),
        ({"every": 4, "cover_by": "pedigree"} | COVERING, "give the population a `pedigree`"),
    ],
)
def test_what_cannot_be_had_is_refused_when_planning(herd, tmp_path, values, message):
    (tmp_path / "first.txt").write_text("\n".join(f"m1_{i}" for i in range(60)))
    with pytest.raises(InputError, match=message):
        designs(herd, values, folder=tmp_path)


CAMPAIGN = """chromosomes = [1]
[[scenarios]]
name = "cheap"
mask = "array"
chip_size = 10
pick = ["maf", "informative"]
required_markers = "must.txt"
same_markers = true
[[scenarios]]
name = "dense"
mask = "array"
every = 3
panel_size = 6
panel_pick = ["covering", "random"]
[[settings]]
algorithm = "mean"
"""


def test_the_tables_compare_the_picks_and_give_lists_that_can_be_read_back(tmp_path):
    calls = [own.copy() for own in CALLS]
    for own in calls:
        own[np.arange(60) % 3 > 0, 28:] = -1  # twelve samples have only the cheap chip
    write_vcf(tmp_path / "herd.vcf", *calls, separator="|")
    (tmp_path / "must.txt").write_text("m1_7\nm2_7\n")
    campaign = write_campaign(tmp_path, CAMPAIGN, "replicates = 2")
    plan = plan_of(campaign)
    run_here(plan)

    def table(*words):
        result = CliRunner().invoke(app, ["table", str(campaign), *words], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        (tmp_path / "list.csv").write_text(result.stdout)
        return pd.read_csv(io.StringIO(result.stdout)), result.stderr

    assert table("panel-picks")[0]["reference"].tolist() == ["dense panel_pick=random"] * 2
    samples, notes = table("panel-samples")
    assert samples.groupby("scenario")["sample"].nunique().tolist() == [6, 6]
    assert not samples["on_dense_chip"].any()
    assert "the 12 samples without the dense chip, to join the 28 with it" in notes

    assert table("chip-markers")[0]["scenario"].nunique() == 4
    markers, notes = table("chip-markers", "--scenario", "cheap pick=informative")
    assert markers.query("required")["marker"].tolist() == ["m1_7", "m2_7"]
    assert markers["chromosome"].tolist() == [1] * 10 + [2]
    assert "designed from all 28 suitable samples" in notes
    herd = plan.scenarios[0].population
    parts = hide(herd, *designs(herd, {"markers": "list.csv", "dense_only": True}, folder=tmp_path))
    assert [f"m1_{row}" for row in np.flatnonzero(chip_of(parts))] == markers["marker"].tolist()[:10]


def test_a_list_and_the_report_keep_to_the_campaigns_chromosomes_however_it_spells_the_key(tmp_path):
    write_vcf(tmp_path / "herd.vcf", *CALLS, separator="|")
    campaign = tmp_path / "second.toml"
    campaign.write_text(
        'replicates = 2\nPopulations.herd = { path = "herd.vcf", Chromosomes = 2 }\n'
        'scenarios = [{ mask = "array", chip_size = 6, pick = "informative" }]\nsettings = [{ algorithm = "mean" }]\n'
    )
    run_here(plan_of(campaign))
    assert imputesweep.table(campaign, "chip-markers")["chromosome"].tolist() == ["2"] * 6
    (described,) = populations_described(imputesweep.open_results(campaign))
    assert described.text.endswith("The campaign used only 1 chromosome: '2'.")
