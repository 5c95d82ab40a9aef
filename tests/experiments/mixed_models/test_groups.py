"""Lines that grew apart: how they are found, and what `blues` makes of them."""

import numpy as np
import pandas as pd
import pytest

from imputesweep import InputError
from imputesweep.experiments.mixed_models.blues import blues
from imputesweep.experiments.mixed_models.groups import find_groups
from imputesweep.storage.metadata.phenotypes import PhenotypeFile
from imputesweep.storage.metadata.trials import Trial
from support import heard


def layout(places):
    """A trial from the lines of each (environment, replicate, block)."""
    plots = np.array([(line, *place) for place, lines in places.items() for line in lines])
    return Trial(np.zeros(len(plots)), *plots.T)


def cohort(number, size=20):
    return list(range(1000 * (1 + number), 1000 * (1 + number) + size))


def lattice(environment, lines, replicates, block_size, checks=()):
    rng, places = np.random.default_rng(environment), {}
    for replicate in range(replicates):
        for block, own in enumerate(rng.permutation(lines).reshape(-1, block_size)):
            places[environment, replicate, block] = [*own, *checks]
    return places


def sparse(first, lines, checks=()):
    """Each line is in two of eight environments."""
    chosen = np.random.default_rng(first).random((len(lines), 8)).argsort()[:, :2]
    return {(first + e, 0, 0): [*np.array(lines)[(chosen == e).any(axis=1)], *checks] for e in range(8)}


LAYOUTS = {
    "one plot a line": ({(e, 0, 0): cohort(e) for e in range(3)}, 3),
    "replicates that stay at a site": ({(e, r, 0): cohort(e) for e in range(3) for r in range(2)}, 3),
    "years of three sites with checks": ({(e, 0, 0): [*cohort(e // 3), 1, 2, 3] for e in range(12)}, 4),
    "a few lines carried into the next year": ({(e, 0, 0): cohort(e) + cohort(e + 1)[:3] for e in range(4)}, 4),
    "an augmented design": ({(0, 0, b): [*cohort(b), 1, 2] for b in range(5)}, 5),
    "families in blocks of their own": ({(e, 0, b): [*cohort(b), 1] for e in range(3) for b in range(4)}, 4),
    "two sparse trials with checks": (sparse(0, cohort(0, 80), [1, 2, 3]) | sparse(8, cohort(1, 80), [1, 2, 3]), 2),
    "a sparse trial": (sparse(0, cohort(0, 80)), 1),
    "a lattice with checks": (lattice(0, cohort(0, 60), 2, 4, [1]), 1),
    "the best lines tested again": ({(0, 0, 0): cohort(0, 200), (1, 0, 0): cohort(0), (2, 0, 0): cohort(0)}, 1),
    "very many checks": ({(e, 0, 0): cohort(e, 300) + cohort(9, 100) for e in range(2)}, 1),
    "blocks of two": (lattice(0, cohort(0, 60), 1, 2), 1),
}


@pytest.mark.parametrize(("places", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_groups_are_those_of_the_layout(places, expected):
    groups = find_groups(layout(places), trust_checks=False)
    assert len(groups) == expected
    assert groups.shares.sum(axis=1) == pytest.approx(1)
    if expected > 1:  # the lines of a cohort are together, whichever group they are in
        assert (groups.of(np.array(cohort(1)[3:])) == groups.of(np.array([cohort(1)[3]]))).all()


def sites(seed, replicates=1, checks=0, gain=0.0):
    """Thirty lines at each of four sites, far apart in yield. With `gain`, each site's lines are better by so much."""
    rng = np.random.default_rng(seed)
    genetic = {f"l{i}": rng.normal() + gain * (i // 30) for i in range(120)}
    grown = [(line, i // 30) for i, line in enumerate(genetic)]
    grown += [(f"check{i}", site) for i in range(checks) for site in range(4)]
    plots = pd.DataFrame([(*own, r) for own in grown for r in range(replicates)], columns=["line", "site", "rep"])
    plots["yield"] = plots["line"].map(genetic).fillna(0) + 10 * plots["site"] ** 2 + rng.normal(size=len(plots))
    return plots


def analysed(folder, plots, **options):
    plots.to_csv(folder / "plots.csv", index=False)
    with heard() as notes:
        table, matrix = blues(PhenotypeFile(phenotypes=folder / "plots.csv", **options), "yield", "blue", False)
    return table.set_index("line"), matrix, "\n".join(notes)


def site_means(table):
    return table["blue"][[f"l{i}" for i in range(120)]].to_numpy().reshape(4, 30).mean(axis=1)


@pytest.mark.parametrize("replicates", [1, 2])
def test_without_checks_a_blue_is_the_deviation_from_its_sites_mean(tmp_path, replicates):
    plots = sites(1, replicates)
    table, _, notes = analysed(tmp_path, plots)
    deviation = plots["yield"] - plots.groupby("site")["yield"].transform("mean")
    expected = deviation.groupby(plots["line"]).mean() + plots["yield"].mean()
    assert table["blue"].to_dict() == pytest.approx(expected.to_dict())
    assert "by 'site', the lines form 4 groups that share no line; each group is given the same mean" in notes
    assert 'say --environment "", or in a campaign environment_column = []' in notes


def test_the_errors_of_levelled_blues_are_those_of_a_difference(tmp_path):
    plots = sites(2, replicates=2)
    table, matrix, _ = analysed(tmp_path, plots)
    covariance = matrix.set_index("")
    differences = plots.pivot(index=["site", "line"], columns="rep", values="yield").diff(axis=1)[1]
    residual = np.square(differences - differences.groupby("site").transform("mean")).sum() / 116 / 2

    def variance(first, second):
        return covariance[first][first] + covariance[second][second] - 2 * covariance[first][second]

    assert variance("l0", "l1") == pytest.approx(residual, rel=0.03)
    # Across sites, the means of two sets of thirty lines are taken to be equal, which they are not quite.
    assert variance("l0", "l30") - variance("l0", "l1") == pytest.approx(
        2 * (table["blue"].var() - residual / 2) / 30, rel=0.05
    )


def test_a_few_checks_shift_whole_sites_only_where_they_show_a_difference(tmp_path):
    alike = [site_means(analysed(tmp_path, sites(seed, checks=3))[0]) for seed in range(20)]
    assert np.count_nonzero(np.ptp(alike, axis=1) > 0.01) <= 3
    table, _, notes = analysed(tmp_path, sites(1, checks=3, gain=4))
    assert np.diff(site_means(table)) == pytest.approx([4, 4, 4], abs=2)
    assert "share only 3 lines; those show that the groups' lines differ" in notes


def test_precise_checks_decide(tmp_path):
    plots = sites(1, replicates=2, checks=10)
    plots["yield"] += 10 * plots["line"].map(dict(zip(plots["line"].unique(), np.sin(np.arange(130)), strict=True)))
    table, _, notes = analysed(tmp_path, plots)
    assert "more precisely than their means would, so they decide" in notes
    assert table.equals(analysed(tmp_path, plots, link_by="checks")[0])


def test_one_check_cannot_tell_a_site_from_its_own_error(tmp_path):
    table, _, notes = analysed(tmp_path, sites(1, checks=1))
    assert np.ptp(site_means(table)) < 0.01
    assert "too few to compare the groups" in notes


def test_the_user_decides_how_groups_are_linked(tmp_path):
    assert np.ptp(site_means(analysed(tmp_path, sites(1, checks=3, gain=4), link_by="means")[0])) < 0.01
    plots = sites(1, checks=3)
    by_checks = plots[plots["line"].str.startswith("check")].groupby("site")["yield"].mean()
    expected = plots[:120].groupby("site")["yield"].mean() - by_checks
    found = site_means(analysed(tmp_path, plots, link_by="checks")[0])
    assert np.diff(found) == pytest.approx(np.diff(expected), abs=0.05)


def test_sites_that_dwarf_the_plots_errors_break_nothing(tmp_path):
    for seed in range(4):
        plots = sites(seed, replicates=2, checks=2).assign(block=lambda plots: plots.index % 3)
        far_apart = plots.assign(**{"yield": plots["yield"] + 1e4 * plots["site"]})
        usual, found = (analysed(tmp_path, own, link_by="means")[0]["blue"] for own in (plots, far_apart))
        assert found.corr(usual) > 0.99


def test_a_line_alone_at_its_site_has_no_blue(tmp_path):
    plots = sites(1)
    plots.loc[0, "site"] = 9
    table, _, notes = analysed(tmp_path, plots)
    assert len(table) == 119
    assert "alone in its group: 1 ('l0')" in notes


def test_a_column_with_a_level_for_nearly_every_line_is_not_guessed_to_be_the_environment(tmp_path):
    plots = sites(1).assign(site=np.arange(120) % 100)
    with pytest.raises(InputError, match=r"'site' parts 120 lines into 100 groups.*--environment \"\""):
        analysed(tmp_path, plots)
    assert analysed(tmp_path, plots, environment_column=[])[0]["blue"].tolist() == pytest.approx(plots["yield"])
    assert len(analysed(tmp_path, plots, environment_column="site")[0]) == 40


def test_blocks_too_small_to_adjust_for_are_pointed_out(tmp_path):
    plots = sites(1).drop(columns="site").assign(block=np.arange(120) // 2)
    assert "too few to be adjusted" in analysed(tmp_path, plots)[2]
