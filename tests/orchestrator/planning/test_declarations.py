"""What an algorithm declares is held against each scenario before anything runs."""

import pytest

from campaigns import ARRAY, RANDOM, write_campaign
from imputesweep import Algorithm, InputError
from imputesweep.experiments.imputation import naive
from imputesweep.experiments.imputation.imputers import IMPUTERS
from plans import plan_of


@pytest.fixture
def planned(tmp_path, monkeypatch):
    def plan(scenario, **declared):
        monkeypatch.setitem(IMPUTERS, "new", Algorithm(naive.mean, **declared))
        return plan_of(write_campaign(tmp_path, f'{scenario}[[settings]]\nalgorithm = "new"\n'))

    return plan


@pytest.mark.parametrize(
    ("scenario", "declared", "message"),
    [
        (RANDOM, {"needs": ["panel"]}, 'needs a reference panel, which mask = "random" lacks'),
        (ARRAY, {"needs": ["gaps"]}, 'needs hidden calls at typed markers, which mask = "array" lacks'),
        (RANDOM, {"accepts": ["haploid", "biallelic"]}, "does not accept diploid genotypes, which 'herd' has"),
    ],
)
def test_an_unsuitable_scenario_is_refused(planned, scenario, declared, message):
    with pytest.raises(InputError, match=rf"block 1 \(new\): {message}"):
        planned(scenario, **declared)


def test_what_it_reports_gets_a_variable(planned):
    assert "chosen_depth" in planned(ARRAY, needs=["panel", "positions"], reports=["depth"]).layout.variables


@pytest.mark.parametrize(
    ("declared", "message"),
    [({"needs": ["pannel"]}, "did you mean 'panel'"), ({"reports": "depth"}, r"a list of words, such as \['depth'\]")],
)
def test_a_slip_in_a_declaration_is_named(declared, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Algorithm(naive.mean, **declared)
