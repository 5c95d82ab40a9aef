import asyncio
import json
import os
import subprocess
import time
from html.parser import HTMLParser
from urllib.parse import urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest
from tornado.websocket import websocket_connect

from imputesweep.experiments.report.page import write_report
from imputesweep.experiments.report.parameter_sweeps import sweeps
from imputesweep.experiments.report.sentences import ShellLine, details, headline
from imputesweep.experiments.report.standings import standings
from imputesweep.experiments.statistics.summary import by_setting
from imputesweep.storage.results.layout import Status
from made_up_results import made_up, raced, simulated

MASKS = np.array([0.010, 0.014, 0.008, 0.012, 0.011, 0.011])
AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x^$", "玉米&<b>"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(path.read_text())
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.words.append(data)


def report(results, folder, **options):
    write_report(results, folder / "report.html", title="trial", **options)
    return Page(folder / "report.html")


def first(results):
    return next(standings(results))


def awkward_results():
    settings = [{"algorithm": "beagle", "jar": name} for name in AWKWARD]
    results = made_up(MASKS * np.arange(1, 5)[:, None], settings, status=[[1], [1], [1], [2]])
    results["message"] = results["message"].where(results["status"] != Status.FAILED, f"no sample {AWKWARD[0]}")
    return results.assign_coords(scenario=[AWKWARD[0]]).assign_attrs(campaign=f"# </pre>{AWKWARD[0]}")


def test_the_answer_in_sentences():
    settings = [
        {"algorithm": "beagle", "ne": 1e3},
        {"algorithm": "hmm"},
        {"algorithm": "beagle"},
        {"algorithm": "major"},
    ]
    one = first(made_up(MASKS * np.array([1, 1.01, 1.25, 4])[:, None], settings, cpu=[5, 0.1, 6, 0.01]))
    assert [headline(one), *details(one)] == [
        "`beagle ne=1000` is best: its genotype error is 1.10% (95% interval 0.890 to 1.31, from 6 replicates).",
        "Its error is 20% lower than that of `beagle` with its defaults.",
        "Its error is 75% lower than that of the naive `major`.",
        "`hmm` is tied with it (within 2%) and takes 2% of its CPU time.",
    ]


def test_sentences_say_what_is_unknown_and_who_failed():
    one = first(made_up([MASKS, MASKS / 2, MASKS], status=[[1] * 6, [1] * 5 + [2], [0] * 6]))
    assert headline(one).startswith("`hmm ne=1` is best so far")
    assert details(one) == [
        "`hmm` with its defaults is not in the campaign, so the gain over that is unknown.",
        "The campaign has no naive baseline, such as `mean`, to set it against.",
        "`hmm ne=2` did better where it ran, but cannot win: it failed on 1 replicate.",
    ]
    assert "from 20 fresh replicates" in headline(first(raced(simulated(np.array([0.01, 0.02]), 1, 100, 0))))


def test_a_parameters_line_runs_through_the_best_of_a_grid_and_the_base_of_a_one_at_a_time_sweep():
    def lines(pairs, factors):
        results = made_up(
            MASKS * np.array(factors)[:, None], [{"algorithm": "hmm", "ne": a, "err": b} for a, b in pairs]
        )
        return [(s.parameter, s.held, s.line["value"].tolist()) for s in sweeps(results, first(results))]

    grid = lines([(1, 0.1), (1, "auto"), (2, 0.1), (2, "auto")], [4, 3, 2, 1])
    assert grid == [("ne", {"err": "auto"}, [1, 2]), ("err", {"ne": 2}, [0.1, "auto"])]
    around = lines([(1, 0.1), (2, 0.1), (1, 0.2)], [3, 1, 2])
    assert around == [("ne", {"err": 0.1}, [1, 2]), ("err", {"ne": 1}, [0.1, 0.2])]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "results, words",
    [
        (made_up([MASKS, MASKS], status=0), "No setting has a result yet."),
        (made_up([[MASKS], [MASKS]], status=2), "12 tasks: it broke"),
        (made_up([[0.1], [0.2]]), "10.0% (from 1 replicate)"),
        (made_up([0 * MASKS, 0 * MASKS], cpu=0), "its genotype error is 0%"),
        (made_up([MASKS, MASKS], status=[[1], [0]]), "Unfinished: 6 tasks to go"),
    ],
)
def test_a_campaign_in_any_state_has_a_report(tmp_path, results, words):
    page = report(results, tmp_path)
    assert words in page.text
    assert "nan" not in page.text.split()


def test_any_objective_is_shown_in_its_own_units(tmp_path):
    results = made_up([MASKS, 2 * MASKS]).rename(genotype_error="mean_loss").assign_attrs(objective="mean_loss")
    results["mean_loss"].attrs["units"] = "1"
    assert "its mean loss is 0.0110 (95%" in report(results, tmp_path).text


def test_users_text_stays_text_in_the_page_and_its_figures(tmp_path):
    page = report(
        awkward_results(), tmp_path, commands=lambda one: [ShellLine("Run:", one.best)], figure_files=(tmp_path, "svg")
    )
    assert not {"script", "b"} & set(page.tags)
    assert all(f"beagle jar={name}" in page.text for name in AWKWARD)
    labels = [element.text for element in ElementTree.parse(tmp_path / "scenario-1-1-beagle-jar.svg").iter()]
    assert set(AWKWARD[1:]) <= set(labels)


def test_a_large_campaign_gives_a_light_page_and_any_scenario_can_be_asked_for(tmp_path):
    settings = [{"algorithm": "hmm", "ne": ne + 1, "err": (err + 1) / 100} for ne in range(100) for err in range(10)]
    results = made_up(simulated(np.linspace(0.01, 0.02, 1000), 12, 5, seed=0), settings)
    page = report(results, tmp_path, in_full=["p11 random"])
    assert page.tags.count("svg") == 3
    assert "988 more settings not shown" in page.text
    assert (tmp_path / "report.html").stat().st_size < 250_000


async def visit(address, page):
    """What Chromium requests and logs on opening a page, and by how much the page overflows at two widths."""
    socket, events = await websocket_connect(address), []

    async def call(method, session=None, **params):
        socket.write_message(json.dumps({"id": 1, "method": method, "params": params} | (session or {})))
        while "id" not in (message := json.loads(await socket.read_message())):
            events.append(message)
        return message["result"]

    target = await call("Target.createTarget", url="about:blank")
    session = await call("Target.attachToTarget", flatten=True, **target)
    for domain in ("Network", "Log", "Runtime", "Page"):
        await call(f"{domain}.enable", session)
    await call("Page.navigate", session, url=page.as_uri())
    while not any(event["method"] == "Page.loadEventFired" for event in events):
        events.append(json.loads(await socket.read_message()))
    overflow = []
    for width in (1280, 360):
        await call(
            "Emulation.setDeviceMetricsOverride", session, width=width, height=800, deviceScaleFactor=1, mobile=False
        )
        measure = "[document.title, document.documentElement.scrollWidth > innerWidth]"
        overflow.append(
            (await call("Runtime.evaluate", session, expression=measure, returnByValue=True))["result"]["value"]
        )
    socket.close()
    return events, overflow


@pytest.mark.needs("chromium")
def test_chromium_fetches_nothing_logs_nothing_and_needs_no_sideways_scrolling(tmp_path):
    report(awkward_results(), tmp_path, commands=lambda one: [ShellLine("Run:", "x" * 300)])
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --remote-debugging-port=0" + " --no-sandbox" * (os.geteuid() == 0)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    browser = subprocess.Popen(
        ["chromium", *flags.split(), offline, f"--user-data-dir={tmp_path / 'profile'}"], stderr=subprocess.DEVNULL
    )
    try:
        announced, deadline = tmp_path / "profile" / "DevToolsActivePort", time.monotonic() + 120
        while not (announced.exists() and len(announced.read_text().split()) == 2):
            assert browser.poll() is None and time.monotonic() < deadline, "Chromium did not start"
            time.sleep(0.1)
        address = "ws://127.0.0.1:{}{}".format(*announced.read_text().split())
        events, overflow = asyncio.run(asyncio.wait_for(visit(address, tmp_path / "report.html"), 120))
    finally:
        browser.terminate()
        browser.wait()
    requested = [
        event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in requested if urlsplit(url).scheme != "data"] == [(tmp_path / "report.html").as_uri()]
    noisy = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening")
    assert [event for event in events if event["method"] in noisy] == []
    assert overflow == [["trial: imputesweep report", False]] * 2


def test_a_score_where_higher_is_better_is_never_called_an_error(tmp_path):
    settings = [{"algorithm": "hmm"}, {"algorithm": "hmm", "ne": 10}, {"algorithm": "hmm", "ne": 100}]
    results = made_up(MASKS + np.array([[0.2], [0.5], [0.3]]), settings).rename(genotype_error="power")
    results.attrs |= {"objective": "power", "scores": ["power", "cpu_seconds"], "higher_is_better": 1}
    assert first(results).table.index.tolist() == ["hmm ne=10", "hmm ne=100", "hmm"]
    assert by_setting(results)["setting"].tolist() == ["hmm ne=10", "hmm ne=100", "hmm"]
    text = report(results, tmp_path).text
    assert "hmm ne=10 is best: its power is 51.1%" in text
    assert "Its power is 30.0 points higher than that of hmm with its defaults." in text
    assert "Below the best" in text
    assert "error" not in text.lower()
