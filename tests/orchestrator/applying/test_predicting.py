"""`apply` on a prediction campaign.

tests/references/rrblup_effects.csv is from rrBLUP 4.6.3: rrblup.R, on `VALUES` and the markers of `HERD` that vary.
"""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from campaigns import mosaics, write_campaign, write_vcf
from imputesweep import replay
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.driver import drive
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from support import heard

N = 60
HERD = [mosaics(seed, N) for seed in (1, 2)]
COUNTS = np.concatenate(HERD).sum(axis=2)
VALUES = np.random.RandomState(1).normal(size=12) @ COUNTS[::10] + np.random.RandomState(2).normal(size=N)
BODY = """phenotypes = "traits.csv"
[[scenarios]]
mask = "folds"
trait = "yield"
folds = 3
every = [1, 3]
[[settings]]
algorithm = "rrblup"
imputer = "ld_knn"
maf = 0
"""
DENSE, CHIP = range(2)
IMPUTED, ALONE = range(2)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1) as connected:
        yield connected


def with_lines(folder, lines):
    """Write the population and its phenotypes, with these lines alone."""
    write_vcf(folder / "herd.vcf", *(genotype[:, lines] for genotype in HERD))
    names = [f"s{number}" for number in range(len(lines))]
    pd.DataFrame({"line": names, "yield": VALUES[lines]}).to_csv(folder / "traits.csv", index=False)


@pytest.fixture(scope="module")
def ran(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("campaign")
    with_lines(folder, np.arange(N))
    path = write_campaign(folder, BODY, 'study = "prediction"\nreplicates = 2')
    drive(read_campaign(path), lambda: nullcontext(cluster))
    return path


@pytest.fixture
def campaign(ran):
    with_lines(ran.parent, np.arange(N))
    return ran


def applied(campaign, targets, out, cluster, scenario=None, setting=None, **options):
    """The table that is returned, and what was told."""
    with heard() as told:
        request, connect = Request(Source(path=targets), out, **options), lambda: nullcontext(cluster)
        table = apply(read_campaign(campaign), request, connect, scenario=scenario, setting=setting)
    return table, "\n".join(told)


def as_from_another_lab(path, genotypes, every=1):
    """Write candidates with names of their own, every fourth marker's alleles swapped, and on a chip."""
    swapped = np.arange(60) % 4 == 0
    write_vcf(path, *(np.where(swapped[:, None, None] & (own >= 0), 1 - own, own) for own in genotypes))
    lines = path.read_text().replace("\ts", "\t=new").splitlines()
    head, records = lines[:-120], lines[-120:]
    records = [line.replace("A\tG", "G\tA") if row % 4 == 0 else line for row, line in enumerate(records)]
    path.write_text("\n".join([*head, *records[::every]]) + "\n")
    return path


@pytest.mark.parametrize(("scenario", "setting", "every"), [(DENSE, IMPUTED, 1), (CHIP, IMPUTED, 3), (CHIP, ALONE, 3)])
def test_held_out_lines_get_the_values_of_their_fold(campaign, cluster, tmp_path, scenario, setting, every):
    task = replay(campaign, scenario=scenario, setting=setting)
    held = task["fold"].values == 1
    with_lines(campaign.parent, np.flatnonzero(~held))
    targets = as_from_another_lab(tmp_path / "new.vcf", [genotype[:, held] for genotype in HERD], every)
    table, told = applied(campaign, targets, tmp_path / "out.csv", cluster, setting=setting)
    assert table["predicted"].values == pytest.approx(task["predicted"].values[held], abs=1e-4)
    assert f"every={every}" in told and "its predictive ability is" in told and "That ability was found" not in told
    assert (tmp_path / "out.csv").read_text().startswith("sample,predicted,chip,calls,note\n'=new0,")


def test_effects_equal_those_of_rrblup_and_add_up_to_the_values(campaign, cluster, tmp_path):
    table, told = applied(campaign, campaign.with_name("herd.vcf"), tmp_path / "out.csv", cluster, DENSE, IMPUTED)
    ours = pd.read_csv(tmp_path / "out.effects.csv", index_col="marker")
    theirs = pd.read_csv(Path(__file__).parents[2] / "references" / "rrblup_effects.csv", index_col="marker")
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, atol=1e-4)
    centred = COUNTS[COUNTS.std(axis=1) > 0].T - ours["mean_copies"].values
    assert table["predicted"].values == pytest.approx(ours["intercept"].iloc[0] + centred @ ours["effect"], abs=1e-4)
    assert set(ours["allele"]) == {"G"} and "training lines among the targets: 60" in told


def test_many_gaps_do_not_shrink_a_value_and_a_missing_chromosome_is_told(campaign, cluster, tmp_path):
    with_lines(campaign.parent, np.arange(12, N))
    new = [genotype[:, :12].copy() for genotype in HERD]
    whole, _ = applied(campaign, as_from_another_lab(tmp_path / "a.vcf", new), tmp_path / "a.csv", cluster, DENSE, 0)
    for genotype in new:
        genotype[np.random.default_rng(genotype.sum()).random((60, 12)) < 0.4 * (np.arange(12) < 8)] = -1
    new[1][:, 11] = -1
    table, told = applied(campaign, as_from_another_lab(tmp_path / "b.vcf", new), tmp_path / "b.csv", cluster, DENSE, 0)
    slope = np.polyfit(whole["predicted"][:8], table["predicted"][:8], 1)[0]
    assert slope > 0.8  # means would give 0.6
    assert table["predicted"][8:11].tolist() == whole["predicted"][8:11].tolist()
    assert set(table["note"][:8]) == {"many missing calls"}
    assert table["note"][11] == "has no calls on chromosomes that hold 50% of the markers"
    assert "the ability above does not hold" in told


def test_candidates_unlike_the_scenario_are_named_and_an_empty_well_has_no_value(campaign, cluster, tmp_path):
    rng = np.random.default_rng(1)
    strangers = [(rng.random((60, 12, 2)) < own.mean(axis=(1, 2))[:, None, None]).astype(np.int8) for own in HERD]
    for genotype in strangers:
        genotype[:, 4] = -1
    targets = as_from_another_lab(tmp_path / "new.vcf", strangers)
    table, told = applied(campaign, targets, tmp_path / "out.csv", cluster, CHIP, IMPUTED)
    assert table["predicted"].isna().tolist() == [sample == 4 for sample in range(12)]
    assert table["note"][4] == "next to no calls"
    assert "less related to the training lines" in told and "That ability was found with 40 markers" in told


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("out.vcf.gz", {}, "end the name in .csv"),
        ("out.csv", {"out_format": "dosage"}, "--out-format: is for genotypes"),
        ("out.csv", {"min_probability": 0.9}, "--min-probability: is for imputed genotypes"),
        ("traits.csv", {"force": True}, "is an input"),
        ("old.csv", {}, "old.effects.csv: exists already"),
    ],
)
def test_bad_requests_start_no_worker(campaign, out, options, message):
    campaign.with_name("old.effects.csv").write_text("mine")
    with pytest.raises(InputError, match=message):
        applied(campaign, campaign.with_name("herd.vcf"), campaign.with_name(out), None, **options)
