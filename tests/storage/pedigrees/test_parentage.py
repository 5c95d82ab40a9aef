"""Wrong and omitted parents, in populations whose true pedigree is known."""

import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bred
from held_out import write
from imputesweep.storage.genotypes import FEMALE, MALE, bit_planes
from imputesweep.storage.pedigrees.audit import Compared, audit, findings_of
from imputesweep.storage.pedigrees.conflicts import count_conflicts
from imputesweep.storage.pedigrees.search import _count_conflicts

HERD = bred.herd(2, size=200, generations=3, markers=150, chromosomes=6)
NAMES, YOUNG = bred.names(HERD), np.flatnonzero(HERD.last)
CALLS = bred.genotypes(HERD).counts


def checked(records, calls=CALLS, names=NAMES, chromosomes=6):
    done = audit(records, names, np.arange(len(names)), partial(Compared, calls))
    return done, findings_of(done, np.full(len(names), -1), chromosomes).table()


@pytest.mark.parametrize("every", [1, 6])
def test_wrong_sires_are_refused_also_on_a_sparse_chip_and_right_parents_stand(every):
    parents, changed = HERD.parents.copy(), YOUNG[::10]
    parents[changed, 0] = parents[np.roll(changed, 4), 0]
    calls = np.where(HERD.last & (np.arange(len(CALLS)) % every > 0)[:, None], np.int8(-1), CALLS)
    done, table = checked(bred.records(replace(HERD, parents=parents)), calls)

    wrong = table[table["finding"] == "wrong"].set_index(["sample", "role"])
    assert len(wrong.index.difference([(NAMES[one], "sire") for one in changed])) <= 2
    assert (done.pedigree.typed_parents[changed, 0] == -1).all()
    if every == 1:
        assert wrong["suggested"].tolist() == [NAMES[sire] for sire in HERD.parents[changed, 0]]


def test_typed_parents_that_the_pedigree_omits_are_listed_and_not_used():
    parents, changed = HERD.parents.copy(), YOUNG[::20]
    parents[changed, 1] = -1
    done, table = checked(bred.records(replace(HERD, parents=parents)))
    omitted = table[table["sample"].isin([NAMES[one] for one in YOUNG])]
    assert set(zip(omitted["role"], omitted["finding"], strict=True)) == {("dam", "omitted")}
    assert omitted["suggested"].tolist() == [NAMES[dam] for dam in HERD.parents[changed, 1]]
    assert (done.pedigree.typed_parents[changed, 1] == -1).all()


@pytest.mark.parametrize("kind", ["F2", "F5", "DH"])
def test_a_line_that_lists_the_parents_of_its_cross_keeps_them_unless_one_is_wrong(kind):
    plants = bred.crosses(1, kind, families=3, markers=150, chromosomes=6)
    typed = np.flatnonzero(plants.last | (plants.generation == 0))
    crossed = plants.parents[plants.generation == 1].repeat(30, axis=0)
    listed = crossed.copy()
    listed[0, 1] = np.setdiff1d(np.arange(20), crossed)[0]
    names = [f"a{one}" for one in typed]
    records = {name: (f"a{sire}", f"a{dam}") for name, (sire, dam) in zip(names[20:], listed, strict=True)}
    done, table = checked(records, bred.genotypes(plants).counts[:, typed], names)
    assert table.query("finding == 'wrong'")["sample"].tolist() == [names[20]]
    assert np.array_equal(done.pedigree.typed_parents[21:], crossed[1:])
    assert done.pedigree.is_later[21:].all()


@pytest.mark.parametrize("kind", ["F2", "backcross", "DH"])
def test_a_wrong_line_behind_an_untyped_hybrid_is_found(kind):
    plants = bred.crosses(1, kind, families=3, markers=150, chromosomes=6)
    typed, parents = np.flatnonzero(plants.last | (plants.generation == 0)), plants.parents.copy()
    parents[20, 1] = np.setdiff1d(np.arange(20), parents)[0]
    calls, names = bred.genotypes(plants).counts[::6, typed], [f"a{one}" for one in typed]
    _, table = checked(bred.records(replace(plants, parents=parents)), calls, names)
    wrong = table.query("finding == 'wrong'")
    assert (set(wrong["sample"]), set(wrong["listed"])) == (set(names[20:50]), {"a20"})


def test_a_noisy_chip_beside_a_clean_panel_keeps_its_true_parents():
    calls = np.where(HERD.last, bred.genotypes(HERD, errors=0.02).counts, CALLS)
    calls[np.ix_(np.arange(len(calls)) % 6 > 0, YOUNG)] = -1
    assert len(checked(bred.records(HERD), calls)[1].query("finding == 'wrong'")) <= 2


@pytest.mark.parametrize("chromosomes", [1, 6])
def test_a_right_pedigree_gets_no_suggestion(chromosomes):
    assert checked(bred.records(HERD), CALLS[: 150 * chromosomes], chromosomes=chromosomes)[1].empty


def test_exchanged_columns_are_told_by_the_sexes():
    done, _ = checked(bred.records(replace(HERD, parents=HERD.parents[:, ::-1])))
    assert "Are the columns exchanged?" in findings_of(done, np.resize([MALE, FEMALE], len(NAMES)), 6).warnings[0]
    assert findings_of(done, np.resize([FEMALE, MALE], len(NAMES)), 6).warnings == []


def test_the_search_counts_as_a_plain_loop_does():
    rng = np.random.default_rng(0)
    calls, needs = rng.integers(-1, 3, (30, 200), np.int8), rng.random((2, 200)) < 0.3
    known, some, two = bit_planes(calls)
    packed = np.ascontiguousarray(bit_planes(needs.view(np.int8))[1].T)
    plain = [np.sum((needs[0] & (own == 2)) | (needs[1] & (own == 0))) for own in calls]
    assert _count_conflicts(packed, np.stack([two, known & ~some], axis=-1), 200).tolist() == plain


@pytest.mark.needs("plink1.9")
def test_mendelian_conflicts_equal_plinks(tmp_path):
    genotypes = bred.genotypes(HERD, errors=0.02)
    (tmp_path / "parents.txt").write_text(
        "".join(f"0 {name} {sire or 0} {dam or 0}\n" for name, (sire, dam) in bred.records(HERD).items())
    )
    (tmp_path / "sexes.txt").write_text("".join(f"0 {name} {1 + row % 2}\n" for row, name in enumerate(NAMES)))
    files = ["--vcf", write(tmp_path / "h.vcf", genotypes), "--const-fid"]
    files += ["--update-parents", "parents.txt", "--update-sex", "sexes.txt"]
    subprocess.run(["plink1.9", *files, "--mendel", "--memory", "200"], cwd=tmp_path, check=True, capture_output=True)
    listed = [line.split()[1] for line in (tmp_path / "plink.mendel").read_text().splitlines()[1:]]
    ours = count_conflicts(genotypes.counts, genotypes.counts, HERD.parents, np.zeros(len(NAMES), bool))
    assert ours.sum() > 1000
    assert ours.tolist() == pd.Series(listed).value_counts().reindex(NAMES, fill_value=0).tolist()
