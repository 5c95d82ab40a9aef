"""Campaigns on chromosomes that are cut into windows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_windows import cut_small

import sexed
from campaigns import population, write_campaign, write_vcf
from imputesweep.experiments.contract import population as populations
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.mask import Others
from imputesweep.experiments.contract.seeds import Seeds, uniform_rows
from imputesweep.experiments.contract.windows import FAR, NEAR, Load, cut_into_sections
from imputesweep.experiments.imputation.hmm import tracing
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.dimensions import arrays_of, cut, join
from imputesweep.storage.results.layout import Cell
from plans import compute, plan_of

GENOTYPE = sexed.outbred(np.random.default_rng(0), 200, 1500, jumps=0.002)


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    return population(tmp_path_factory.mktemp("complete") / "t.zarr", GENOTYPE)


@pytest.fixture(scope="module")
def gappy(tmp_path_factory):
    missing = np.random.default_rng(1).random((1500, 60)) < np.repeat([0.01, 0.3], 30)
    genotype = np.where(missing[..., None], np.int8(-1), GENOTYPE[:, :60])
    return population(tmp_path_factory.mktemp("gappy") / "t.zarr", genotype[:900], genotype[900:])


def parts_of(herd, mask, **values):
    mask = IMPUTATION.masks[mask]
    *_, designed = mask.expand(herd, mask.parameters(**values), Others(1, (), lambda design: None))
    return list(mask.hide(herd, Seeds(1, 0), designed.design))


def scores_of(parts, name):
    algorithm, rng = IMPUTATION.algorithms[name], np.random.default_rng(0)
    method = Method(name, algorithm, algorithm.parameters())
    tallies = [IMPUTATION.score(answer, IMPUTATION.run(method, observed, rng, None)) for observed, answer in parts]
    return IMPUTATION.finish(sum(tally.totals for tally in tallies))


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.integers(1, 60_000), st.floats(0.001, 1), st.sampled_from([0, 30_000]), st.booleans())
def test_cores_hold_each_marker_once_with_typed_flanks_on_both_sides(markers, density, panel, lean):
    typed = np.random.default_rng(markers).random(markers) < density
    load = Load(markers, targets=10_000, panel=panel)
    sections = cut_into_sections(load, typed[:, None], lean=lean)
    windows = [window for section in sections for window in section.windows]
    assert np.concatenate([window.rows[window.in_core] for window in windows]).tolist() == list(range(markers))
    for section in sections:
        for window in section.windows:
            core, flanks = window.rows[window.in_core], window.rows[~window.in_core]
            before, after = np.flatnonzero(typed[: core[0]]), core[-1] + 1 + np.flatnonzero(typed[core[-1] + 1 :])
            assert typed[flanks].all() and {*before[-NEAR:], *after[:NEAR]} <= set(flanks)
            assert len(core) <= load.most_markers(lean=lean)
            if section.frame is None:
                assert len(flanks) <= 2 * (NEAR + FAR)
            else:
                assert window.rows[typed[window.rows]].tolist() == section.frame.tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 7, 1001])
def test_rows_of_draws_are_those_of_the_whole_matrix(dtype, width):
    rows = np.r_[3, 4, 9, 200:900, 1501, 5999]
    drawn = np.concatenate([draws for _, draws in uniform_rows(np.random.default_rng(5), rows, width, dtype)])
    np.testing.assert_array_equal(drawn, np.random.default_rng(5).random((6000, width), dtype)[rows])


@pytest.mark.parametrize(
    ("mask", "values"),
    [
        ("random", {"rate": 0.1, "genotyping_error": 0.05}),
        ("gaps", {"cm_per_mb": 3}),
        ("array", {"every": 5, "genotyping_error": 0.05}),
        ("array", {"every": 6, "middle_every": 2, "middle_size": 10}),
        ("array", {"every": 5, "assembly": "reversed"}),
    ],
)
def test_the_cores_show_and_hide_what_whole_chromosomes_do(gappy, mask, values, monkeypatch, tmp_path):
    if "assembly" in values:
        names = [f"m{1 + (row >= 900)}_{row % 900}" for row in range(1500)]
        (tmp_path / "b.txt").write_text("".join(f"{name} 7 {9999 - row}000\n" for row, name in enumerate(names)))
        values = values | {"assembly": tmp_path / "b.txt"}
    whole = parts_of(gappy, mask, **values)
    cut_small(monkeypatch, 200)
    monkeypatch.setattr(populations, "BLOCK_CALLS", 0)
    windows = parts_of(gappy, mask, **values)
    assert len(windows) >= 8

    whole = [(observed, replace(answer, markers=np.r_[answer.markers])) for observed, answer in whole]
    for side in range(2):
        cores = arrays_of(join([cut(one[side], variants=one[side].in_core) for one in windows], "variants"))
        for name, expected in arrays_of(join([one[side] for one in whole], "variants")).items():
            np.testing.assert_array_equal(cores[name], expected, name)
    assert scores_of(windows, "mean") == pytest.approx(scores_of(whole, "mean"), nan_ok=True)


@pytest.mark.parametrize(("mask", "values"), [("array", {"every": 5, "targets": 80}), ("random", {"rate": 0.05})])
@pytest.mark.parametrize("lean", [False, True])
def test_hmm_does_as_well_in_windows(complete, mask, values, lean, monkeypatch):
    whole = scores_of(parts_of(complete, mask, **values), "hmm")
    cut_small(monkeypatch, 250)
    in_windows = scores_of(parts_of(replace(complete, lean=lean), mask, **values), "hmm")
    assert in_windows["n_masked"] == whole["n_masked"]
    for name in "genotype_error", "switch_error":
        assert in_windows[name] == pytest.approx(whole[name], rel=0.15)


def test_the_windows_of_a_section_are_traced_once(complete, monkeypatch):
    cut_small(monkeypatch, 250)
    parts, traced, trace = parts_of(replace(complete, lean=True), "array", every=5), [], tracing._trace
    monkeypatch.setattr(tracing, "_trace", lambda *arguments: traced.append(1) or trace(*arguments))
    scores_of(parts, "hmm")
    assert (len(parts), len(traced)) == (6, 2)


def test_keys_change_with_the_windows_and_each_algorithm_is_scored_on_every_call_once(tmp_path, monkeypatch):
    settings_ = "".join(f'[[settings]]\nalgorithm = "{name}"\n' for name in ("mean", "knn", "hmm"))
    campaign = write_campaign(tmp_path, f'[[scenarios]]\nmask = "array"\nevery = 5\n{settings_}')
    write_vcf(tmp_path / "herd.vcf", GENOTYPE[:, :60])  # with no phase, so that the panel is prepared in windows too

    def outcome():
        plan = plan_of(campaign)
        return plan.scenarios[0].key, compute(plan, [Cell(0, setting, 0) for setting in range(3)]).done

    whole_key, whole = outcome()
    cut_small(monkeypatch, 400)
    key, in_windows = outcome()
    assert key != whole_key and len(in_windows) == 3
    assert {result.values["n_masked"] for result in in_windows} == {whole[0].values["n_masked"]}
    errors = [[result.values["genotype_error"] for result in results] for results in (whole, in_windows)]
    assert errors[1][0] == errors[0][0] and errors[1][2] < 1.2 * errors[0][2]
