"""Real files of other programs and labs, each against a plain reading that shares no code with the product."""

import csv
import gzip
from collections import Counter

import pytest

from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import read_chromosome


@pytest.fixture
def folder(data):
    return data / "awkward"


@pytest.fixture
def load(folder, tmp_path):
    return lambda name, **options: import_truth(Source(path=folder / name, **options), tmp_path / "t.zarr")


def rows_of(path, separator=","):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return [[cell.strip() for cell in row] for row in csv.reader(file, delimiter=separator)]


def calls_in(truth):
    """Each call that is not missing, as its two alleles in order, by sample and marker."""
    calls = {}
    for chromosome in (read_chromosome(truth, name) for name in truth.chromosomes):
        for marker, alleles, genotype in zip(
            chromosome.variant_id, chromosome.alleles, chromosome.call_genotype.tolist(), strict=True
        ):
            for sample, (first, second) in zip(truth.samples, genotype, strict=True):
                if first >= 0:
                    calls[sample, marker] = "/".join(sorted([alleles[first], alleles[second]]))
    return calls


def places_in(truth, unit):
    chromosomes = [read_chromosome(truth, name) for name in truth.chromosomes]
    return {
        k: (c.chromosome, at)
        for c in chromosomes
        for k, at in zip(c.variant_id, getattr(c, f"variant_{unit}").tolist(), strict=True)
    }


def grid(samples, markers, rows, meanings):
    """The same as `calls_in`, from a row of cells for each sample. Missing calls must be among `meanings`, as None."""
    return {
        (sample, marker): meanings[cell]
        for sample, row in zip(samples, rows, strict=True)
        for marker, cell in zip(markers, row, strict=True)
        if meanings[cell]
    }


def close(value):
    return pytest.approx(float(value), abs=1e-5)


CROSS = {"A": "A/A", "H": "A/B", "B": "B/B", "C": None, "-": None, "NA": None}
COUNTS = {"0": "A/A", "1": "A/B", "2": "B/B", "9": None}


@pytest.mark.parametrize(("name", "above"), [("rqtl_listeria.csv.gz", 3), ("rqtl_listeria2.csv.gz", 2)])
def test_rqtl_with_dominant_scores_and_no_id(folder, load, name, above):
    rows = rows_of(folder / name)
    markers, mice = rows[0][1:], [row[1:] for row in rows[above:]]
    summary = load(name)
    assert calls_in(summary.truth) == grid([str(number) for number in range(1, 121)], markers, mice, CROSS)
    assert f"Read {sum(row.count('C') for row in mice)} dominant scores" in str(summary.notes)
    places = places_in(summary.truth, "cm")
    assert [places[marker][0] for marker in markers] == rows[1][1:]
    if above == 3:
        assert [places[marker][1] for marker in markers] == list(map(close, rows[2][1:]))


def test_rqtl_with_positions_in_its_names(folder, load):
    header, chromosomes, *plants = rows_of(folder / "rqtl_abh.csv.gz")
    truth = load("rqtl_abh.csv.gz").truth
    assert calls_in(truth) == grid([row[0] for row in plants], header[1:], [row[1:] for row in plants], CROSS)
    own = zip(header[1:], chromosomes[1:], strict=True)
    assert places_in(truth, "position") == {k: (chromosome, int(k.split("_")[1])) for k, chromosome in own}


@pytest.mark.parametrize(
    ("cross", "map_name", "calls", "meanings"),
    [
        ("iron", "pmap", "SS=0,SB=1,BB=2", {"SS": "A/A", "SB": "A/B", "BB": "B/B", "-": None}),
        ("grav2", "gmap", "L=0,C=2", {"L": "A/A", "C": "B/B", "-": None}),
    ],
)
def test_rqtl2_needs_to_be_told_its_letters(folder, load, cross, map_name, calls, meanings):
    name, map_path = f"rqtl2_{cross}_geno.csv.gz", folder / f"rqtl2_{cross}_{map_name}.csv.gz"
    with pytest.raises(InputError, match=r"'(SS|SB|L)'.*--calls"):
        load(name, map=map_path)
    header, *rows = rows_of(folder / name)
    expected = grid([row[0] for row in rows], header[1:], [row[1:] for row in rows], meanings)
    assert calls_in(load(name, format="rqtl2", calls=calls).truth) == expected
    truth = load(name, map=map_path, calls=calls).truth
    assert calls_in(truth) == expected
    assert places_in(truth, "cm") == {k: (chromosome, close(at)) for k, chromosome, at in rows_of(map_path)[1:]}


def test_alphaimpute(folder, load):
    rows = rows_of(folder / "alphaimpute_genotypes.txt.gz", " ")
    markers = [f"marker{number}" for number in range(1, 1001)]
    expected = grid([row[0] for row in rows], markers, [row[1:] for row in rows], COUNTS)
    assert calls_in(load("alphaimpute_genotypes.txt.gz").truth) == expected


def test_axiom_with_all_its_annotation(folder, load):
    header, *rows = [row for row in rows_of(folder / "axiom_report.txt", "\t") if not row[0].startswith("##")]
    by_sample = [[row[column] for row in rows] for column in (1, 2)]
    meanings = {"AB": "A/B", "BB": "B/B", "NoCall": None}
    truth = load("axiom_report.txt").truth
    assert truth.samples == ("test-one", "test-two")
    assert calls_in(truth) == grid(header[1:3], [row[0] for row in rows], by_sample, meanings)


def test_dartag_doses(folder, load):
    header, *rows = [row for row in rows_of(folder / "dartag_dose.csv.gz") if row[0] != "*"]
    by_sample = zip(*(row[5:] for row in rows), strict=True)
    truth = load("dartag_dose.csv.gz").truth
    assert calls_in(truth) == grid(header[5:], [row[0] for row in rows], by_sample, COUNTS)
    assert places_in(truth, "position") == {row[0]: (row[3], int(row[4])) for row in rows}


def test_tassels_phenotypes_are_not_genotypes(load):
    with pytest.raises(InputError, match="TASSEL's file of phenotypes"):
        load("tassel_phenotype.txt.gz")


def test_kasp_report(folder, load):
    rows = rows_of(folder / "kasp_lgc_report.csv.gz")
    wells = rows[[row[0] for row in rows].index("Data") + 2 :]
    summary = load("kasp_lgc_report.csv.gz")
    expected = {(row[7], row[6]): "/".join(sorted(row[3].split(":"))) for row in wells if ":" in row[3]}
    assert calls_in(summary.truth) == expected
    assert Counter(expected.values())["-/-"] == 208
    assert set(summary.truth.samples) == {row[7] for row in wells if row[3] != "NTC"}
    assert "Left out 2 water controls" in str(summary.notes)
