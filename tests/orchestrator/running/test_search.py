"""Searches from end to end: in this process with made-up errors, and once on a cluster that is killed."""

import math
import random
import signal

import numpy as np
import pytest
import xarray as xr

import imputesweep
from campaigns import RANDOM, assert_same_results, started, stored, wait_for, write_campaign
from imputesweep import InputError
from imputesweep.experiments.statistics.attributes import attributes_of
from imputesweep.orchestrator.campaign.growth import only_adds
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning.plan import known_settings
from imputesweep.orchestrator.running.ledger import Ledger
from imputesweep.orchestrator.running.searching import most_to_run, with_due_rounds
from imputesweep.orchestrator.running.status import staleness
from imputesweep.orchestrator.running.work import Portion
from imputesweep.storage.disk.zarr_stores import peek_attributes
from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.layout import Result, Status
from plans import plan_of

HMM = '[[settings]]\nalgorithm = "hmm"\nsearch = {}\nne = {{ log = [1, 1e5] }}\nerr = {{ log = [1e-5, 0.1] }}\n'
KNN = '[[settings]]\nalgorithm = "knn"\nsearch = 14\nk = { linear = [1, 20] }\n'
MAJOR = '[[settings]]\nalgorithm = "major"\n'
BEST_NE, FAILS_FROM = 300, 3e4


def made_up(plan, cell):
    """A bowl around BEST_NE on top of each mask's own level. The highest `ne` fail."""
    values = plan.layout.settings[cell.setting].values
    ne = values["ne"] if isinstance(values.get("ne"), float) else 1e4
    if ne > FAILS_FROM:
        return Result(cell, Status.FAILED, message="too large")
    error = 0.1 + 0.01 * (cell.replicate % 3) + 0.02 * math.log10(ne / BEST_NE) ** 2
    return Result(cell, Status.DONE, {"genotype_error": error, "marker_r2": 1 - error, "cpu_seconds": 1})


def run_made_up(path, workers=1, stop_after=math.inf):
    """Do as a driver does, with workers that answer in any order. Return the tasks handed out, by key and replicate."""
    plan, order = plan_of(path), random.Random(workers)
    ledger = with_due_rounds(Ledger(plan, arrange(plan.campaign.store, plan.layout)))
    flying, handed_out = [], []
    while ledger.unfinished and len(handed_out) < stop_after:
        for ahead in (False, True):
            while len(flying) < workers and (cells := ledger.backlog.take(Portion(0, 1, workers), ahead=ahead)):
                flying += cells
                handed_out += [(one.scenario, ledger.plan.settings[one.setting].key, one.replicate) for one in cells]
        ledger.enter([made_up(ledger.plan, flying.pop(order.randrange(len(flying))))], {})
        ledger = with_due_rounds(ledger)
    ledger.save(now=True)
    assert len(set(handed_out)) == len(handed_out)
    return set(handed_out)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A finished search beside a plain setting, and the tasks that it took."""
    path = write_campaign(tmp_path_factory.mktemp("search"), RANDOM + MAJOR + HMM.format(20), top="")
    plan = plan_of(path)
    promised = most_to_run(plan, np.zeros(plan.layout.shape, np.int8)).sum()
    tasks = run_made_up(path)
    assert len(tasks) <= promised == 19 * 2 + 5 * 8 + 2 * 10
    return path, tasks


def test_a_search_starts_from_the_default_finds_the_bowl_and_confirms_its_winner(searched):
    path, _ = searched
    results = imputesweep.open_results(path)
    answer = imputesweep.compare(results).isel(scenario=0)
    assert results["setting"].values[:2].tolist() == ["major", "hmm"]
    assert results.sizes["setting"] == 21
    assert BEST_NE / 2 < results["ne"].sel(setting=answer["best"]) < BEST_NE * 2
    assert (answer["fresh_replicates"], answer["default"], answer["finished"]) == (3, "hmm", True)
    done = (results["status"] == Status.DONE).sum("replicate").isel(scenario=0)
    assert np.count_nonzero(done > 2) == 2 + 5
    assert set(answer["verdict"].values[done == 2]) == {"dropped"}
    assert set(answer["verdict"].values[done == 0]) == {"failed"}
    assert [one.entry.label for one in known_settings(read_campaign(path))] == results["setting"].values.tolist()


def test_the_report_finds_the_parameter_that_matters(searched):
    results = imputesweep.open_results(searched[0])
    shares = imputesweep.plot(results, "search:hmm").axes[0]
    assert [label.get_text() for label in shares.get_yticklabels()] == ["ne", "err"]
    assert shares.patches[0].get_width() > 95
    (fit,) = [line for line in imputesweep.plot(results, "search:hmm:ne").axes[0].lines if line.get_label() == "fit"]
    assert BEST_NE / 3 < fit.get_xdata()[np.argmin(fit.get_ydata())] < BEST_NE * 3


def test_many_workers_an_interruption_and_a_larger_size_come_to_the_same(searched, tmp_path):
    direct, tasks = searched
    path = write_campaign(tmp_path, RANDOM + MAJOR + HMM.format(14), top="")
    run_made_up(path, workers=30, stop_after=10)
    assert any("until its search has tried" in note for note in staleness(path, stored(path)))
    run_made_up(path, workers=30, stop_after=40)
    run_made_up(path, workers=7)
    assert not list(staleness(path, stored(path)))
    before = stored(path)
    keys = before["setting_key"].values
    had = {(s, keys[k], r) for s, k, r in np.argwhere(before["status"].values != Status.NOT_NEEDED).tolist()}

    shorter = read_campaign(path)
    write_campaign(tmp_path, RANDOM + MAJOR + HMM.format(20), top="")
    assert only_adds(shorter, read_campaign(path))
    assert not only_adds(read_campaign(path), shorter)
    assert run_made_up(path) == tasks - had
    xr.testing.assert_equal(*(imputesweep.compare(stored(one)) for one in (path, direct)))


def test_another_objective_or_scenario_keeps_the_trials_and_another_seed_does_not(searched):
    path, _ = searched
    text, tried = path.read_text(), stored(path)["setting"].values.tolist()
    try:
        path.write_text('objective = "marker_r2"\n' + text + RANDOM.replace("0.1", "0.2"))
        assert [entry.label for entry in plan_of(path).layout.settings] == tried
        path.write_text("seed = 2\n" + text)
        assert plan_of(path).searches[0].record.to_come == 8
    finally:
        path.write_text(text)


@pytest.mark.needs("time")
def test_a_search_that_is_killed_on_a_cluster_ends_as_one_that_is_not(tmp_path):
    body = RANDOM + RANDOM.replace("0.1", "0.2") + MAJOR + KNN
    whole, killed = (write_campaign(tmp_path, body, 'objective = "nrd"', name) for name in ("a.toml", "b.toml"))
    imputesweep.run(whole, workers=1)
    with started("run", killed, "--workers", 2) as driver:
        wait_for(lambda: peek_attributes(tmp_path / "b.out/results.zarr").get("shape", [0, 0])[1] == 15, every=0.02)
        driver.send_signal(signal.SIGKILL)
    imputesweep.run(killed, workers=1)
    assert_same_results(whole, killed)
    assert attributes_of(stored(whole)).searches == attributes_of(stored(killed)).searches


@pytest.mark.parametrize(
    ("top", "block", "message"),
    [
        ("", "search = 1001\nne = { log = [1, 9] }", "less than or equal to 1000"),
        ("", "search = true\nne = { log = [1, 9] }", "should be a number"),
        ("", "search = 9\nne = 100", "nothing to vary"),
        ("", "search = 9\nne = [1, 2]\nerr = [0.1, 0.2]", "only 4 combinations"),
        ("", "search = 9\nne = { linear = [-1, 9] }", "ne = -1.0: should be greater than 0"),
        ("", "search = 9\nne = { log = [9, 9] }", "ends of its range are equal"),
        ("", "search = 9\nne = { log = [1, 9], linear = [1, 9] }", "a range is either"),
        ("", "search = 9\nne = { log = [1, 9] }\nbase = {}", "not both"),
        ("", "search_round = 9\nne = { log = [1, 9] }", "search is missing"),
        ("", "ne = { log = [1, 9] }", "needs `search = N`"),
        ("race = false", "search = 9\nne = { log = [1, 9] }", "always ends in a race"),
        ("replicates = 8", "search = 9\nne = { log = [1, 9] }", "needs 9 or more"),
        ("search = 9", "", r"belongs in the \[\[settings\]\] block"),
        ('objective = "r2"', "", "marker_r2"),
        ('objective = "n_masked"', "", "does not say which setting is more accurate"),
    ],
)
def test_a_mistake_is_named_when_the_file_is_read(tmp_path, top, block, message):
    path = write_campaign(tmp_path, f'{RANDOM}[[settings]]\nalgorithm = "hmm"\n{block}\n', top)
    with pytest.raises(InputError, match=message):
        read_campaign(path)


def test_a_search_stops_early_if_its_objective_has_no_value(tmp_path):
    path = write_campaign(tmp_path, RANDOM + HMM.format(500), 'objective = "iqs"')
    with pytest.raises(InputError, match="no value of iqs"):
        run_made_up(path)


def test_a_linear_range_with_steps_is_a_grid(tmp_path):
    body = f'{RANDOM}[[settings]]\nalgorithm = "hmm"\nerr = {{ linear = [0.1, 0.4], steps = 4 }}\n'
    settings = read_campaign(write_campaign(tmp_path, body)).settings
    assert [dict(one.method.parameters)["err"] for one in settings] == [0.1, 0.2, 0.3, 0.4]


def test_two_searches_keep_in_step_and_a_command_starts_from_the_middle(tmp_path):
    command = 'command = ["true", "{targets}", "{n}", "{x}", "{how}"]\nhow = ["a", "b"]\n'
    ranges = "n = { linear = [1, 9] }\nx = { linear = [0.0, 1.0] }\n"
    body = f'{RANDOM}{KNN}[[settings]]\nalgorithm = "command"\nsearch = 13\n{command}{ranges}'
    path = write_campaign(tmp_path, body, top="")
    run_made_up(path, workers=5)
    results = stored(path)
    rounds = ["knn", "command"] + ["knn"] * 7 + ["command"] * 7 + ["knn"] * 4 + ["command"] * 4
    assert results["algorithm"].values.tolist() == [*rounds, "knn", "knn", "command"]
    start = results.isel(setting=1)
    assert (start["n"], start["x"], start["how"]) == (5, 0.5, "b")
    assert not np.any(results["n"] % 1 > 0)
