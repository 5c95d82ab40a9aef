"""The real AlphaImpute2 and AlphaPeel. Each has one test, since every process compiles them anew."""

from dataclasses import replace

import numpy as np
import pytest

import bred
import sequenced
from campaigns import ARRAY, write_campaign
from imputesweep import check_algorithm
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.imputation.imputers import IMPUTERS
from imputesweep.experiments.imputation.pedigree_files import write_pedigree
from imputesweep.storage.errors import InputError
from plans import plan_of

HERD = bred.herd(1, size=60, generations=3, markers=200)
OBSERVED, TRUTH = bred.lifting(HERD, HERD.last, ~HERD.last, bred.even_chip(HERD.cm, 25))


def error(name, observed=OBSERVED, **given):
    estimate = IMPUTERS[name].run(observed, np.random.default_rng(0), IMPUTERS[name].parameters(**given))
    return np.mean((estimate.calls != TRUTH)[observed.calls < 0])


@pytest.mark.needs("AlphaImpute2", "time")
def test_alphaimpute_uses_the_pedigree_takes_options_and_says_why_it_fails():
    assert error("alphaimpute") < 0.08 < error("alphaimpute", mode="population")
    assert error("alphaimpute", error=0.2) != error("alphaimpute")
    few = replace(OBSERVED, panel=OBSERVED.panel[:, :5].copy(), panel_pedigree_row=OBSERVED.panel_pedigree_row[:5])
    with pytest.raises(TaskError, match=r"AlphaImpute2 failed: .*Too few HD individuals"):
        error("alphaimpute", few)
    check_algorithm(IMPUTERS["alphaimpute"], mode="pedigree")


@pytest.mark.needs("AlphaPeel", "time")
def test_alphapeel_uses_the_pedigree_and_reads_and_takes_options():
    assert error("alphapeel") < 0.12 < error("alphapeel", map_scale=30)
    assert error("alphapeel", n_cycle=1, est_start_alt_allele_prob=True) != error("alphapeel")
    check_algorithm(IMPUTERS["alphapeel"])
    reads = sequenced.draw_reads(np.random.default_rng(0), TRUTH, 1)
    shallow = replace(OBSERVED, calls=sequenced.hard_calls(reads), reads=reads, typed=np.ones(200, bool))
    estimate = IMPUTERS["alphapeel"].run(shallow, None, IMPUTERS["alphapeel"].parameters(seq_error_prob=0.01))
    assert np.mean(estimate.calls != TRUTH) < 0.2 * np.mean(shallow.calls != TRUTH)


@pytest.mark.needs("AlphaImpute2", "AlphaPeel")
@pytest.mark.parametrize("setting", ['"alphapeel"', '"alphaimpute"\nmode = "pedigree"'])
def test_a_setting_that_needs_a_pedigree_is_refused_without_one(setting, tmp_path):
    with pytest.raises(InputError, match="pedigree"):
        plan_of(write_campaign(tmp_path, f"{ARRAY}[[settings]]\nalgorithm = {setting}\n"))


def test_other_programs_get_the_ancestors_of_the_samples_with_parents_first(tmp_path):
    pedigree = np.int32([[-1, -1], [0, -1], [-1, -1], [1, 2], [2, 2]])
    observed = replace(OBSERVED, pedigree=pedigree, pedigree_row=np.int32([3]), panel_pedigree_row=np.int32([0]))
    write_pedigree(tmp_path / "p.txt", observed, ["calf", "old"])
    rows = ["old 0 0", "untyped1 old 0", "untyped2 0 0", "calf untyped1 untyped2"]
    assert (tmp_path / "p.txt").read_text().splitlines() == rows
