"""The headline, the prices and the methods, on results whose answer is known."""

import json
from dataclasses import replace

import numpy as np
import pytest

from imputesweep import Algorithm, InputError
from imputesweep.experiments.contract.descriptions import Description
from imputesweep.experiments.contract.parameters import validate
from imputesweep.experiments.contract.prices import Priced
from imputesweep.experiments.report.methods import describe, methods_used, references
from imputesweep.experiments.report.page import advice_on, in_order_of_interest
from imputesweep.experiments.report.sentences import across_scenarios
from imputesweep.experiments.report.standings import standings
from imputesweep.experiments.studies import BUILT_IN, STUDIES, presentation_of
from imputesweep.experiments.studies.imputation.costs import costs
from imputesweep.experiments.studies.imputation.prices import Prices
from made_up_results import made_up

MASKS = np.array([0.9, 1.1, 0.95, 1.05, 1, 1])
SIZES = [100, 200, 400, 800]
PRICES = {"chips": {"100": 5, "200": 7, "400": 10, "800": 20}}


def chip_study(errors, **attributes):
    """One setting on four chips. An error is a mean, or a value for each replicate."""
    results = made_up([[error * MASKS if np.isscalar(error) else error] for error in errors], **attributes)
    values = [{"population": "p", "mask": "array", "chip_size": size, "same_markers": True} for size in SIZES]
    return results.assign_coords(
        scenario=[f"p array chip_size={size}" for size in SIZES],
        scenario_parameters=("scenario", list(map(json.dumps, values))),
    )


def advice(results):
    return advice_on(results, list(standings(results)), presentation_of("imputation").sections())


def test_the_smallest_chip_that_is_tied_with_the_best_is_recommended_and_shown_first():
    results = chip_study([0.2, 0.1, 0.0505, 0.05])
    (one,) = advice(results)
    assert one.headline.startswith("Of 4 chips, `chip_size=400` does as well as the best, with less")
    assert in_order_of_interest(list(standings(results)), [one])[0].scenario == "p array chip_size=400"


def test_the_largest_chip_wins_with_a_word_on_returns_and_price():
    (one,) = advice(chip_study([0.2, 0.1, 0.06, 0.05]))
    assert "`chip_size=800` is best" in one.headline
    assert "`chip_size=400` has 50% of the markers, and 93% of the gain over `chip_size=100`" in one.details[0]
    assert "depends on its price" in one.details[1]


def test_a_lead_that_may_be_chance_is_called_so():
    (one,) = advice(chip_study([0.2, 0.1, 0.053 * MASKS[::-1], 0.05]))
    assert "leads, but not clearly" in one.headline
    assert one.details[0] == "It would take more replicates to tell `chip_size=400` from the best."


def test_a_setting_that_is_tied_everywhere_is_named():
    results = made_up(MASKS * np.array([[0.1, 0.101, 0.2], [0.2, 0.101, 0.1]])[..., None])
    assert across_scenarios(list(standings(results))) == "`hmm ne=2` is best, or tied with the best, in every scenario."


@pytest.mark.parametrize(
    "wanted, reaches, words",
    [
        (0.12, ["no", "yes", "yes", "yes"], "`p array chip_size=200` is the cheapest design that reaches"),
        (0.102, ["no", "perhaps", "yes", "yes"], "`p array chip_size=400` is the cheapest"),
        (0.051, ["no", "no", "no", "perhaps"], "No priced design is sure to reach"),
        (0.01, ["no"] * 4, "No priced design reaches the wanted genotype error of 1%"),
    ],
)
def test_the_cheapest_design_must_reach_what_is_wanted_with_all_its_interval(wanted, reaches, words):
    results = chip_study([0.2, 0.1, 0.06, 0.05], prices=PRICES | {"wanted": wanted})
    table = costs(results, dict.fromkeys(results["scenario"].values.tolist(), "hmm ne=1"))
    assert table["reaches"].tolist() == reaches
    assert words in advice(results)[0].headline


def test_prices_and_chips_follow_an_objective_where_higher_is_better():
    given = {"objective": "r2", "higher_is_better": True, "prices": PRICES | {"wanted": 0.7}}
    results = chip_study([0.4, 0.6, 0.8, 0.7], **given).rename(genotype_error="r2")
    by_price, by_chip = advice(results)
    assert by_price.scenarios[0] == by_chip.scenarios[0] == "p array chip_size=400"
    table = costs(results, dict.fromkeys(results["scenario"].values.tolist(), "hmm ne=1"))
    assert table["efficient"].tolist() == [True, True, True, False]


def test_a_cost_has_the_samples_the_panel_and_any_middle_chip():
    chips = {"3000": 10, "3000 maf": 11, "custom": 12, "every=3": 20, "ld": 9}
    prices = validate(Prices, {"chips": chips, "library": 4, "depth": 8, "dense": 50, "samples": 100, "wanted": 1})

    def total(name=None, mask="array", **values):
        return prices.cost(Priced(name, {"mask": mask, **values})).total

    assert total(chip_size=3000, panel_size=10) == 1500
    assert [total(chip_size=3000, pick="maf"), total("custom", chip_size=3000)] == [1100, 1200]
    assert total(markers="lists/ld.txt", middle_size=10, middle_every=3) == 1100
    assert total(mask="reads", depth=0.5) == 800
    assert np.isnan(total(chip_size=5))


def test_prices_and_scenarios_that_do_not_match_are_told():
    prices = Prices(chips={"100": 5}, depth=3)
    said = prices.mismatches([Priced(None, {"mask": "array", "every": 4}), Priced(None, {"mask": "random"})])
    assert all(words in text for words, text in zip(["'every=4'", "'100'", "`depth`", "`random`"], said, strict=True))
    assert not Prices(chips={"LD": 5}).mismatches([Priced(None, {"mask": "array", "chip": "each"})])
    with pytest.raises(InputError, match="how many samples"):
        validate(Prices, PRICES | {"dense": 40})


@pytest.mark.parametrize("name", BUILT_IN)
def test_all_that_is_built_in_is_described_and_cites_its_references(name):
    study = STUDIES[name]
    for one in [*study.masks.values(), *study.algorithms.own.values()]:
        assert one.description.text.endswith(".")
        assert all(reference.split()[0] in one.description.text for reference in one.description.references)


def test_the_methods_have_the_imputers_and_phasers_that_served_a_model():
    results = made_up([MASKS], [{"algorithm": "mean", "imputer": "minimac phaser=beagle"}])
    used = methods_used(results, STUDIES["imputation"])
    assert [one.name for one in used] == ["random", "mean", "minimac", "beagle"]
    assert [reference.split()[0] for reference in references(used)] == ["Browning", "Browning", "Das"]


def test_a_plug_in_has_its_own_words_or_its_docstring_or_neutral_ones():
    def fill(observed, rng, parameters):
        """Fill with zeros.

        And more.
        """

    assert describe(Algorithm(fill)).text == "Fill with zeros."
    assert describe(replace(Algorithm(fill), description="Mine.")) == Description("Mine.")
    assert "supplied by the user" in describe(None).text
