"""Genotypes in the layouts that other programs give them."""

import numpy as np
import pytest
import zarr

import genotype_files as files
from genotype_files import delimited, expected, herd, map_rows, matrix_rows, read_back, save, told
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth

HERD = herd(markers=12)
NUMBERS, AB = ("0", "1", "2", "NA"), ("AA", "AB", "BB", "NC")
KASP = ("A:A", "G:A", "G:G", "?")
MAP = {"map": ("map.txt", delimited(map_rows(HERD)))}


def table(rows, above=""):
    return {"path": ("g.txt", above + delimited(rows))}


def by_marker(spellings, corner="marker"):
    return [[corner, *HERD.samples], *([name, *calls] for (name, _, _), calls in HERD.rows(spellings))]


def hapmap_rows(*spellings):
    return [line.split("\t") for line in files.hapmap(HERD, *spellings)["path"][1].splitlines()]


def numbered(rows, corner):
    return [[*corner, *rows[0]], *([number, *row] for number, row in enumerate(rows[1:], 1))]


def plink_ad():
    header = [
        "FID",
        "IID",
        "PAT",
        "MAT",
        "SEX",
        "PHENOTYPE",
        *(f"{k}_{end}" for k in HERD.names for end in ("G", "HET")),
    ]
    calls = HERD.columns(("0 0", "1 1", "2 0", "NA NA"))
    return table([header, *(["f", sample, 0, 0, 1, -9, *" ".join(own).split()] for sample, own in calls)]) | MAP


def labelled_places():
    (header, *rows), (_, *places) = matrix_rows(HERD), zip(*map_rows(HERD), strict=True)
    return table([header, *places, *rows])


def full_data_table():
    header = ["Index", "Name", "Chr", "Position", "GenTrain Score"]
    header += [f"{sample}.{field}" for sample in HERD.samples for field in ("GType", "Score")]
    rows = [[1, *marker, 0.8, *(cell for call in calls for cell in (call, 0.9))] for marker, calls in HERD.rows(AB)]
    return table([header, *rows])


def digits(chip=()):
    return [[sample, *chip, "".join(calls)] for sample, calls in HERD.columns(tuple("0125"))]


def unnamed_samples():
    header = ["SNP Name", "Sample ID", "Sample Name", "Allele1 - AB", "Allele2 - AB"]
    calls = HERD.columns(("AA", "AB", "BB", "--"))
    return (
        table([header, *([k, "", s, *call] for s, own in calls for k, call in zip(HERD.names, own, strict=True))]) | MAP
    )


def ped_with_header():
    name, text = (written := files.ped(HERD))["path"]
    header = " ".join(["FID IID PAT MAT SEX PHENOTYPE", *(f"{k}_1 {k}_2" for k in HERD.names)])
    return written | {"path": (name, f"{header}\n{text}")}


AXIOM = "#Calls: -1=NN, 0=AA, 1=AB, 2=BB\n" + "#%affymetrix-param=a,b\n" * 120
MANIFEST = "[Assay]\n" + delimited(map_rows(HERD), ",") + "[Controls]\n0027,Staining,Red,DNP\n"
LAYOUTS = {
    "plink --recode AD": plink_ad(),
    "ped with a header": ped_with_header(),
    "HapMap by write.table": table(numbered(hapmap_rows(), [])),
    "HapMap by write.csv": table(numbered(hapmap_rows(), [""])),
    "HapMap with numbers": table(hapmap_rows(NUMBERS)),
    "TASSEL": table([["<Marker>", *HERD.names], *matrix_rows(HERD, ("0", "0.5", "1", "NA"))[1:]], "<Numeric>\n") | MAP,
    "vcfR": table(by_marker(("0/0", "1|0", "1/1", "./."))) | MAP,
    "KASP grid": table([["DNA \\ Assay", *HERD.names], *matrix_rows(HERD, KASP)[1:]], "KBiosciences grid report\n")
    | MAP,
    "AlphaImpute": {"path": ("g.txt", delimited(matrix_rows(HERD, tuple("0129"))[1:], " "))} | MAP,
    "rows of places": labelled_places(),
    "dominant C": table(by_marker(tuple("ahbc"))) | MAP,
    "dominant D": table(by_marker(tuple("AHBD"))) | MAP,
    "Full Data Table": full_data_table(),
    "FinalReport without IDs": unnamed_samples(),
    "Illumina manifest": files.numeric(HERD) | {"map": ("chip.csv", MANIFEST)},
    "Axiom": table(by_marker(("0", "1", "2", "-1"), "probeset_id"), AXIOM) | MAP,
    "bcftools query": files.bcftools_query(HERD),
    "bcftools query, newer, with bases": files.bcftools_query(HERD, ("A/A", "A/G", "G/G", "./."), start="#"),
    "bcftools query with spaces": files.bcftools_query(HERD, separator=" "),
    "R/qtl's numbers": files.rqtl(HERD, ("1", "2", "3", "NA")),
    "R/qtl with counts, rotated": files.rqtl(HERD, NUMBERS, rotated=True),
    "BLUPF90": {"path": ("g.txt", delimited(digits(), " "))} | MAP,
    "FImpute": table([["ID", "Chip", "Call..."], *digits([1])]) | MAP,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(tmp_path, layout):
    assert read_back(save(tmp_path, LAYOUTS[layout])) == expected(HERD)


@pytest.mark.parametrize("prefix", ["", "chr"])
def test_markers_with_a_place_and_no_name(tmp_path, prefix):
    rows = [[prefix + c, bp, *calls] for (_, c, bp), calls in HERD.rows(NUMBERS)]
    _, markers, counts = read_back(save(tmp_path, table([["CHROM", "POS", *HERD.samples], *rows])))
    assert (markers, counts) == ([("", prefix + c, bp) for _, c, bp in HERD.markers], HERD.counts.tolist())


def test_names_that_r_has_altered_take_the_maps_spelling(tmp_path):
    written = {
        "path": ("g.csv", "taxa,ARS.BFGL.1,X12.a,k.1,k-1\nelm,0,1,2,0\nfir,2,0,0,2\n"),
        "map": ("m.txt", "SNP chr bp\nARS-BFGL-1 1 10\n12:a 1 20\nk-1 1 40\nk.1 1 30\n"),
    }
    markers = [("ARS-BFGL-1", "1", 10), ("12:a", "1", 20), ("k.1", "1", 30), ("k-1", "1", 40)]
    assert read_back(save(tmp_path, written))[1] == markers


def test_darts_scores_in_a_bare_table_are_not_taken_for_counts(tmp_path):
    header, *rows = by_marker(tuple("021-"), "AlleleID")
    rows = [[f"10{i}|F|0-7:A>G-7:A>G", *row[1:]] for i, row in enumerate(rows)]
    with pytest.raises(InputError, match="heterozygote as 2; set --coding"):
        read_source(save(tmp_path, table([header, *rows])))
    assert read_back(save(tmp_path, table([header, *rows]), coding="0/2/1"))[2] == HERD.counts.tolist()
    rows[0][0] = "101|F|0--7:A>G"
    with pytest.raises(InputError, match="two rows a marker"):
        read_source(save(tmp_path, table([header, *rows]), coding="0/1/2"))


def test_a_row_for_each_call_is_refused(tmp_path):
    rows = [[s, k, call] for s, calls in HERD.columns(NUMBERS) for k, call in zip(HERD.names, calls, strict=True)]
    with pytest.raises(InputError, match="each row held one call"):
        read_source(save(tmp_path, table([["sample", "marker", "call"], *rows]) | MAP))


def test_rows_that_describe_samples_are_not_taken_for_rqtls(tmp_path):
    header, *rows = by_marker(tuple("AHB-"))
    with pytest.raises(InputError, match="line 2: the marker has no name"):
        read_source(save(tmp_path, table([header, ["", *"ppqqq"], ["", *[2020] * 5], *rows])))


def test_strings_of_digits_need_a_map_of_their_length(tmp_path):
    with pytest.raises(InputError, match="give a --map"):
        read_source(save(tmp_path, table(digits())))
    with pytest.raises(InputError, match=r"line 1: 'alder' has 12 calls, and .* lists 11 markers"):
        read_source(save(tmp_path, table(digits()) | {"map": ("m.txt", delimited(map_rows(HERD)[:-1]))}))


def test_a_lost_chunk_is_not_read_as_homozygotes(tmp_path):
    group = zarr.create_group(tmp_path / "g.vcz", zarr_format=2)
    genotype = np.ones((21, 10, 2), np.int8)
    genotype[20] = 0  # a last chunk that Zarr does not write
    group.create_array("call_genotype", data=genotype, chunks=(10, 10, 2))
    arrays = {
        "sample_id": list("abcdefghij"),
        "contig_id": ["1"],
        "variant_contig": [0] * 21,
        "variant_position": list(range(1, 22)),
        "variant_allele": [["A", "G"]] * 21,
    }
    for name, values in arrays.items():
        group.create_array(name, data=np.array(values))
    assert import_truth(Source(path=tmp_path / "g.vcz"), tmp_path / "t.zarr").truth.n_markers == 21

    (tmp_path / "g.vcz/call_genotype/1.0.0").unlink()
    with pytest.raises(InputError, match=r"call_genotype/1\.0\.0 is missing"):
        read_back(Source(path=tmp_path / "g.vcz"))


def test_012_needs_its_own_companions(tmp_path):
    written = files.vcftools_012(HERD)
    assert read_back(save(tmp_path, written))[2] == HERD.counts.tolist()
    with pytest.raises(InputError, match="do not belong together"):
        read_back(save(tmp_path, written | {"": ("g.012.indv", "alder\nbirch\n")}))


def test_a_table_with_no_header_and_no_map_needs_its_format(tmp_path):
    written = {"path": LAYOUTS["AlphaImpute"]["path"]}
    with pytest.raises(InputError, match=r"--format .* to alphaimpute"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, format="alphaimpute"))[::2] == expected(HERD)[::2]


@pytest.mark.parametrize(
    ("chips", "message"),
    [
        ([], "'birch' has 10 calls.*no column Chip2"),
        ([["Chip1", *range(1, 13)]], "'birch' is on chip '2', for which .* has no column"),
        ([["Chip1", *range(1, 13)], ["Chip2", 1, *range(1, 12)]], "the column of chip 2 must number"),
        ([["Chip2", 0, *range(1, 12)], ["Chip1", *range(1, 13)]], "lists 11 markers on chip 2"),
    ],
)
def test_fimputes_chips_must_fit_its_map(tmp_path, chips, message):
    rows = [[*row, *own] for row, *own in zip(map_rows(HERD), *chips, strict=True)]
    written = table([["alder", 1, "012012012012"], ["birch", 2, "0120120120"]]) | {"map": ("m.txt", delimited(rows))}
    with pytest.raises(InputError, match=message):
        read_back(save(tmp_path, written))


def test_repeated_kasp_wells_must_agree(tmp_path):
    wells = [
        "elm,k1,A:G",
        "elm,k1,G:A",
        "elm,k2,?",
        "elm,k2,C:C",
        "fir,k1,A:A",
        "fir,k1,G:G",
        "oak,k1,G:G",
        ",k1,Unused",
    ]
    source = save(tmp_path, {"path": ("k.csv", "\n".join(["SubjectID,SNPID,Call", *wells]))})
    assert read_back(source)[::2] == (["elm", "fir", "oak"], [[1, -1, 2], [0, -1, -1]])
    assert "repeated wells disagree: 'fir at k1'" in read_source(source).warnings[0]


def test_a_third_allele_is_traced_to_its_sample(tmp_path):
    rows = hapmap_rows()
    rows[3][13] = "AT"
    summary = import_truth(save(tmp_path, table(rows)), tmp_path / "t.zarr")
    assert "1 marker not used, for calls of a third allele that is not listed: 'T at k3 in cedar'." in summary.warnings
    assert "trusted" not in told(summary)
