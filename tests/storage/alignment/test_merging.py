import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from coded import herd, reversed_at

from campaigns import genotypes_of
from imputesweep import Campaign
from imputesweep.storage.dimensions import join
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats import source as sources
from imputesweep.storage.formats.reading import read_source, source_files
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.vcf import write_plain
from imputesweep.storage.genotypes import allele_table, text, unphased_genotype
from imputesweep.storage.truths.importing import fingerprint, import_truth
from imputesweep.storage.truths.targets import read_targets
from support import imputesweep

COUNTS = herd(samples=120, markers=120)
WHOLE = genotypes_of(unphased_genotype(COUNTS), phased=False)
EVERY = np.arange(120)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "BLOCK_CALLS", 5_000)
    monkeypatch.chdir(tmp_path)


def vcf(name, genotypes):
    write_plain(Path(name), genotypes)
    return name


def table(name, genotypes, counts=None, spelling="012"):
    """A table of calls, with no positions."""
    rows = (genotypes.counts if counts is None else counts).T
    lines = [["sample", *genotypes.variant_id]]
    lines += [
        [sample, *(spelling[count] for count in row)] for sample, row in zip(genotypes.sample_id, rows, strict=True)
    ]
    Path(name).write_text("".join(",".join(line) + "\n" for line in lines))
    return name


def records(name, samples, *lines):
    formats = [("GT", 1, "String"), ("AD", "R", "Integer"), ("GQ", 1, "Integer")]
    head = [f'##FORMAT=<ID={key},Number={number},Type={kind},Description="">' for key, number, kind in formats]
    head += ['##INFO=<ID=AF,Number=A,Type=Float,Description="">', '##FILTER=<ID=low,Description="">']
    body = ["\t".join(line.split()) for line in [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}", *lines]]
    Path(name).write_text("\n".join(["##fileformat=VCFv4.2", *head, *body]) + "\n")
    return name


def merged(*paths, **options):
    reading = read_source(Source.model_validate({"path": list(paths), **options}))
    genotypes = join(list(reading.blocks), "variants")
    return genotypes.isel(variants=np.argsort(genotypes.variant_position, kind="stable")), "\n".join(reading.notes)


def test_chips_that_partly_overlap_are_merged_whatever_their_alleles_and_strands():
    first, second = EVERY % 3 > 0, EVERY % 2 > 0
    shared = first & second
    swapped, flipped = shared & (EVERY % 5 == 0), shared & (EVERY % 7 < 3)
    pairs = [("TC" if flip else "AG")[:: -1 if swap else 1] for swap, flip in zip(swapped, flipped, strict=True)]
    other = replace(
        WHOLE,
        call_genotype=unphased_genotype(reversed_at(COUNTS, swapped)),
        variant_allele=allele_table(pairs),
        variant_chromosome=text(["chr1"] * 120),
    )
    found, told = merged(
        vcf("dense.vcf", WHOLE.isel(variants=first, samples=EVERY < 60)),
        vcf("cheap.vcf", other.isel(variants=second, samples=EVERY >= 60)),
    )
    typed = np.stack([first, second], axis=1)[first | second]
    assert (found.counts == np.where(typed[:, EVERY // 60], COUNTS[first | second], -1)).all()
    assert (set(found.alleles), set(found.variant_chromosome)) == ({("A", "G")}, {"1"})
    assert found.chip_id.tolist() == ["dense", "cheap"]
    assert (found.chip_index == EVERY // 60).all()
    assert (found.chip_typed == typed).all()
    assert "cheap.vcf shares 40 markers with dense.vcf" in told


@pytest.mark.parametrize("table_first", [False, True])
def test_a_table_that_counts_other_alleles_takes_the_coding_and_positions_of_a_vcf(table_first):
    opposite = EVERY % 3 == 0
    calls = reversed_at(COUNTS, opposite)[:, 60:]
    files = [
        vcf("a.vcf", WHOLE.isel(samples=EVERY < 60)),
        table("b.csv", WHOLE.isel(samples=EVERY >= 60), calls, "XYZ"),
    ]
    found, told = merged(*files[:: -1 if table_first else 1], calls="X=0,Y=1,Z=2")
    found = found.isel(samples=np.argsort([int(name[1:]) for name in found.sample_id]))
    counts_a = np.array([alleles == ("G", "A") for alleles in found.alleles])
    assert (reversed_at(found.counts, counts_a) == COUNTS).all()
    assert (found.variant_position == WHOLE.variant_position).all()
    assert "40 markers whose calls count the opposite allele, recoded" in told
    assert found.chip_id is None


def test_a_file_for_each_chromosome_gives_the_store_of_one_file(tmp_path):
    parts = [genotypes_of(unphased_genotype(herd(seed, 20, 30)), str(seed)) for seed in (1, 2, 3)]
    files = [vcf(f"{part.chromosome}.vcf", part) for part in parts[:2]]
    files.append(vcf("3.vcf", parts[2].isel(samples=np.arange(20)[::-1])))
    one = import_truth(Source(path=vcf("all.vcf", join(parts, "variants"))), tmp_path / "one.zarr").truth
    done = imputesweep("import", *files, "--out", "several.zarr")
    assert "Read 20 samples x 90 markers from 1.vcf and 2 more files (VCF)" in done.stdout
    assert import_truth(Source(path="several.zarr"), tmp_path / "again.zarr").truth.digest == one.digest


def test_an_animal_on_two_chips_gets_the_calls_of_both_and_none_where_they_disagree():
    again = COUNTS[::2, 50:].copy()
    again[3, 0] = (again[3, 0] + 1) % 3
    first = COUNTS[:90, :60].copy()
    first[8, 50] = -1
    found, told = merged(
        vcf("a.vcf", genotypes_of(unphased_genotype(first))),
        vcf(
            "b.vcf",
            replace(WHOLE.isel(variants=EVERY[::2], samples=EVERY[50:]), call_genotype=unphased_genotype(again)),
        ),
    )
    expected = COUNTS[(EVERY < 90) | (EVERY % 2 == 0), 50]
    expected[6] = -1
    assert (found.counts[:, 50] == expected).all()
    assert found.chip_id[found.chip_index[[0, 50, 60]]].tolist() == ["a", "a+b", "b"]
    assert "10 samples that several files have; 1 of 449 calls given twice disagree" in told


def test_phase_from_two_files_is_not_joined_in_one_sample():
    phased = genotypes_of(unphased_genotype(COUNTS))
    found, _ = merged(
        vcf("a.vcf", phased.isel(variants=EVERY < 60, samples=EVERY < 2)),
        vcf("b.vcf", phased.isel(variants=EVERY >= 60, samples=EVERY[1:3])),
    )
    assert found.call_genotype_phased[[0, -1]].tolist() == [[True, True, False], [False, False, True]]


def test_two_animals_under_one_name_are_refused_and_no_scratch_is_left(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    second = WHOLE.isel(samples=EVERY[58:].copy())
    second.sample_id[5] = "s3"
    with pytest.raises(InputError, match=r"b.vcf: by their calls, a.vcf has other individuals under 1 name: 's3'"):
        merged(vcf("a.vcf", WHOLE.isel(samples=EVERY < 60)), vcf("b.vcf", second))
    assert not list((tmp_path / "scratch").iterdir())


def test_shared_lines_decide_the_coding_of_a_cross():
    cross = genotypes_of(unphased_genotype(herd(founders=2, inbred=True, samples=120, markers=120)))
    first = table("a.csv", cross.isel(samples=EVERY < 60))
    with pytest.raises(InputError, match="--counted-allele"):
        merged(first, table("b.csv", cross.isel(samples=EVERY >= 60), spelling="210"))
    assert (merged(first, "b.csv", counted_allele="opposite")[0].counts == cross.counts).all()
    both = Source.model_validate({"path": [first, "b.csv"], "counted_allele": "opposite"})
    assert read_targets(both, Path("calls"))[0].counted_allele is None
    found, _ = merged(first, table("b.csv", cross.isel(samples=EVERY >= 58), spelling="210"))
    assert (found.counts == cross.counts).all()


def test_fields_and_unusual_records_survive_a_merge(tmp_path):
    first = records(
        "a.vcf",
        "x",
        "23 1 p A G 50 . AF=0.25 GT:AD 0/1:3,4",
        "23 2 q A G,T . . . GT 1/2",
        "23 3 r A G . low . GT 0/0",
        "23 4 s A G . . . GT 0/0",
        "23 5 t A . . . . GT 0",
    )
    second = records(
        "b.vcf",
        "y",
        "X 1 p G A 9 . AF=0.1 GT:AD:GQ 0/0:7,0:30",
        "X 2 q A G,T . . . GT 0/2",
        "X 3 r A G . PASS . GT 0/1",
        "X 4 s A C . . . GT 1/1",
        "X 5 t A C 7 . . GT 1",
        *(f"X {at} m{at} A C . . . GT 0/1" for at in (6, 7)),
    )
    source = Source.model_validate({"path": [first, second]})
    targets, markers = read_targets(source, tmp_path / "calls")
    found = targets.read(markers, np.arange(markers.n_variants))
    assert found.variant_id.tolist() == ["p", "q", "r", "s", "t", "r", "s", "m6", "m7"]
    assert set(found.variant_chromosome) == {"X"}
    assert found.call_genotype[[0, 1, 4]].tolist() == [[[0, 1], [1, 1]], [[1, 2], [0, 2]], [[0, -2], [1, -2]]]
    assert (found.alleles[4], found.variant_quality[[0, 4]].tolist()) == (("A", "C"), [50, 7])
    assert found.variant_given_info[0] == "AF=0.25"
    assert [cell.removesuffix(":.") for cell in found.call_given_values[0]] == ["3,4", "0,7:30"]
    assert import_truth(source, tmp_path / "t.zarr").truth.read().call_AD[0].tolist() == [[3, 4], [0, 7]]


def test_sex_families_and_fimputes_chips_are_kept(tmp_path):
    (tmp_path / "a.ped").write_text("f1 x 0 0 1 0 A B A A B B\nf2 y x 0 2 0 A A A B A B\n")
    (tmp_path / "a.map").write_text("".join(f"1 m{at} 0 {at}00000\n" for at in (1, 2, 3)))
    (tmp_path / "b.txt").write_text("ID Chip Call\nu 1 0121\nv 2 20\n")
    lines = ["SNP_ID Chr Pos Chip1 Chip2", "m1 1 100000 1 1", "m2 1 200000 2 0", "m3 1 300000 3 0", "m4 1 400000 4 2"]
    (tmp_path / "b.map").write_text("\n".join(lines) + "\n")
    options = {"map": ["-", "b.map"], "format": "fimpute", "counted_allele": "same"}
    source = Source.model_validate({"path": ["a.ped", "b.txt"], **options})
    targets, _ = read_targets(source, tmp_path / "calls")
    assert (targets.sex.tolist(), targets.parent_id[1, 0]) == ([1, 2, -1, -1], "x")
    assert list(targets.families) == ["f1", "f2", "", ""]
    assert targets.chip_id[targets.chip_index].tolist() == ["a", "a", "1", "2"]
    assert targets.chip_typed.sum(axis=0).tolist() == [3, 4, 2]


def test_a_campaign_names_several_files_and_each_enters_the_fingerprint(tmp_path):
    def source(**table):
        values = {"scenarios": [{"mask": "random"}], "settings": [{"algorithm": "mean"}]}
        return Campaign({"populations": {"herd": table}, **values}, "herd.out").populations["herd"].source

    files = [vcf("a.vcf", WHOLE.isel(samples=EVERY < 3)), vcf("b.vcf", WHOLE.isel(samples=EVERY[3:6]))]
    assert source(path=files[:1]) == source(path=files[0])
    both = source(path=files)
    assert list(source_files(both).values()) == [tmp_path / "a.vcf", tmp_path / "b.vcf"]
    assert Source.model_validate(both.as_given()) == both
    before = fingerprint(both)
    vcf("b.vcf", WHOLE.isel(samples=EVERY[3:7]))
    assert fingerprint(both) != before

    for table, cause in [
        ({"path": []}, "lists no file"),
        ({"path": ["a.vcf", 3]}, "a list of such names"),
        ({"path": files, "map": ["a", "b", "c"]}, "one map for all, or one for each"),
        ({"path": ["a.vcf", "b.vcf", "./a.vcf"]}, "a.vcf: is given twice"),
        ({"path": ["a.vcf", "c.vcf"]}, "c.vcf: no such file"),
    ]:
        with pytest.raises(InputError, match=cause):
            fingerprint(source(**table))
