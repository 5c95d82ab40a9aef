"""`report` and `plot`, on one small campaign."""

import html

import pytest

from imputesweep import InputError, compare, open_results, run, summarize
from imputesweep.experiments.report.drawing import fit_axis, new_axes
from imputesweep.orchestrator.api.reporting import figure_names, plot, report
from imputesweep.storage.truths.account import Account, keep_account, read_account
from imputesweep.storage.truths.store import check_whole
from imputesweep.storage.truths.truth import read_truth

CAMPAIGN = """
replicates = 3
[populations.herd]
path = "herd.vcf"
min_maf = 0.05
[[scenarios]]
name = "<i>low"
mask = "array"
every = 4
targets = 5
[[scenarios]]
name = "high"
mask = "array"
every = 2
targets = 5
[[settings]]
algorithm = "major"
[prices]
chips = { "<i>low" = 5, high = 9, 3000 = 12 }
wanted = 1
"""


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reporting")
    lines = [
        "##fileformat=VCFv4.2",
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT " + " ".join(f"s{i}" for i in range(20)),
    ]
    for marker in range(40):
        calls = [f"{pow(i + 2, marker + 3, 101) % 2}|{pow(i + 30, marker + 5, 103) % 2}" for i in range(20)]
        alleles = "C,G" if marker == 7 else "C"
        lines.append(f"1 {1000 * (marker + 1)} m{marker} A {alleles} . . . GT " + " ".join(calls))
    (folder / "herd.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    (folder / "herd.toml").write_text(CAMPAIGN)
    run(folder / "herd.toml", workers=1)
    return folder / "herd.toml"


@pytest.fixture
def adrift(campaign):
    results = open_results(campaign)
    results.encoding = {}
    return results


def test_the_report_tells_of_the_data_the_prices_and_the_methods(campaign):
    page = report(campaign).read_text()
    assert "<i>" not in page
    for words in [
        "<i>low</code> is the cheapest design",
        "no scenario takes its price from the chip '3000'",
        "The data have 20 samples",
        "Set aside 1 multiallelic marker: 'm7'",
        "The truth has 20 samples",
        "commonest genotype",
    ]:
        assert words in html.unescape(page)


def test_an_account_leaves_the_store_whole_and_its_digest_alone(campaign):
    store = campaign.with_suffix(".out") / "truths" / "herd.zarr"
    digest, account = read_truth(store).digest, read_account(store)
    keep_account(store, Account())
    check_whole(store)
    assert read_truth(store).digest == digest
    keep_account(store, account)


def test_a_figure_shows_and_saves_in_the_reports_style(campaign, tmp_path):
    figure = plot(campaign, "chips")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["<i>low", "high"]
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.savefig(tmp_path / "chips.svg")
    assert ">high</text>" in (tmp_path / "chips.svg").read_text()
    assert "The worst" in plot(campaign, "samples", scenario=1).caption


def test_results_with_no_store_have_the_figures_that_need_none(adrift, tmp_path):
    assert list(figure_names(adrift)) == ["cost", "trend:every", "chips", "scores", "match"]
    with pytest.raises(InputError, match="no figure 'genome'; choose from cost, trend:every"):
        plot(adrift, "genome")
    assert "cannot be described" in report(adrift.isel(scenario=0), tmp_path / "new" / "one.html").read_text()


def test_what_cannot_be_reported_is_refused(campaign, adrift, tmp_path):
    results = open_results(campaign)
    for given, out, words in [
        (adrift, None, "name the file"),
        (results.isel(scenario=0), None, "name the file"),
        (results.isel(scenario=[]), tmp_path / "a.html", "empty"),
        (results[["nrd"]], tmp_path / "a.html", "lack status"),
    ]:
        with pytest.raises(InputError, match=words):
            report(given, out)


def test_an_axis_says_that_it_is_logarithmic_while_it_is():
    _, axes = new_axes("depth", "")
    fit_axis(axes, "x", [1, 100])
    fit_axis(axes, "x", [1, 200])
    assert axes.get_xlabel() == "depth (log scale)"
    fit_axis(axes, "x", [0, 200])
    assert (axes.get_xlabel(), axes.get_xscale()) == ("depth", "linear")


@pytest.mark.parametrize("function", [compare, summarize])
def test_a_campaign_serves_in_place_of_its_results(function, campaign):
    assert function(str(campaign)).equals(function(open_results(campaign)))
