"""Small files, each with one trap that has misled a real program."""

import pytest

from genotype_files import stored, told
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import open_truth, read_array
from support import CASES


@pytest.fixture
def load(tmp_path):
    def load(path, **options):
        files = {role: CASES / options[role] for role in ("map", "genetic_map", "sample_info") if role in options}
        source = Source(path=CASES / path, **options | files)
        return import_truth(source, tmp_path / "truth.zarr")

    return load


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("01_partial_calls.vcf", {"k1": "012.", "k2": "..12", "k3": "..10", "k4": "2.10"}),
        ("05_swapped_panel.vcf", {"k1": "0121", "k2": "0012", "k3": "1200", "k4": "0112"}),
        ("05_swapped_target.vcf", {"k1": "0120", "k2": "210.", "k4": "1021"}),
        ("07_iupac.hmp.txt", {"k1": "012.", "k2": "2212", "k3": "1111", "k4": "00.0", "k5": "1200", "k6": "1022"}),
    ],
)
def test_calls(load, name, calls):
    assert stored(load(name).truth) == calls


def test_no_contig_lines(load):
    summary = load("02_no_contig_lines.vcf")
    assert stored(summary.truth) == {"k1": "0121", "k2": "2010", "k3": "1200", "k4": "0012"}
    assert summary.truth.chromosomes == {"30": slice(0, 2), "scaffold_7": slice(2, 4)}
    assert "shared position" not in told(summary)


def test_two_probes_for_one_site_are_kept_and_reported(load):
    summary = load("03_duplicate_marker.vcf")
    assert stored(summary.truth) == {"k1": "0121", "k2": "2010", "k2_again": "2110", "k3": "1200"}
    assert "1 shared position: '1:2000'" in told(summary)


def test_ped_records_the_counted_allele_and_assumes_no_human_genome(load):
    truth = load("09_livestock.ped").truth
    assert stored(truth) == {"k1": "1012", "k2": "0122", "k3": "2.10", "k4": "000."}
    assert read_array(truth, "variant_allele").tolist() == [["A", "G"], ["C", "T"], ["A", "G"], ["T", ""]]
    assert list(truth.chromosomes) == ["23", "26", "29"]


def test_matrix_is_joined_to_its_map_by_name(load):
    truth = load("11_reordered.geno.txt", map="11_reordered.map.txt").truth
    assert list(stored(truth).items()) == [("k1", "0120"), ("k2", ".201"), ("k3", "201."), ("k4", "1102")]
    assert read_array(truth, "variant_position").tolist() == [1000, 2000, 500, 1500]
    assert truth.chromosomes == {"1": slice(0, 2), "2": slice(2, 4)}


def test_genetic_map_is_interpolated_within_chromosomes(load):
    truth = load("13_two_chromosomes.vcf", genetic_map="13_two_chromosomes.gmap").truth
    assert list(stored(truth).values()) == ["0121", "2010", "1200", "0012", "1020", "2101"]
    assert read_array(truth, "variant_cm") == pytest.approx([0, 1, 2, 3.5, 0, 1])


def test_names_that_look_like_numbers_stay_names(load):
    truth = load("15_numeric_ids.vcf", sample_info="15_numeric_ids.samples.csv").truth
    assert truth.samples == ("0042", "42", "NA", "3E5")
    assert stored(truth) == {"k1": "0121", "k2": "2010", "k3": "1202"}
    assert open_truth(truth.path).sample_population.values.tolist() == ["coast", "upland", "coast", "upland"]


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("04_cut_short.vcf", {}, r"04_cut_short.vcf, line 7.*1:3000 \(k3\) has 2 sample columns and the header has 4"),
        ("10_half_missing.ped", {}, "10_half_missing.ped, line 3.*'cedar'.*'k2'.*'T 0' is a half-missing"),
        (
            "13_two_chromosomes.vcf",
            {"genetic_map": "14_other_chromosome.gmap"},
            "14_other_chromosome.gmap: chromosome '2' has genotypes but is not in the genetic map.*'1', '7'",
        ),
    ],
)
def test_errors_leave_nothing_behind(load, tmp_path, capfd, name, files, message):
    with pytest.raises(InputError, match=message):
        load(name, **files)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


FOUR = ("alder", "birch", "cedar", "dogwood")
CROSS = {"k1": "0120", "k2": "1102", "k3": "2.01"}
CHIP = {"k1": "0120", "k2": "2201", "k3": "022."}
SIX_MARKERS = ["021", "120", "200", ".12", "01.", "201"]


def places(truth):
    chromosomes = [name for name, rows in truth.chromosomes.items() for _ in range(rows.start, rows.stop)]
    return list(zip(chromosomes, read_array(truth, "variant_position").tolist(), strict=True))


def genetic_places(truth):
    cm = read_array(truth, "variant_cm").round(4).tolist()
    return [(chromosome, at) for (chromosome, _), at in zip(places(truth), cm, strict=True)]


def test_lines_coded_1_and_2_are_not_taken_for_heterozygotes(load):
    with pytest.raises(InputError, match=r"0 is spread over the markers.*--coding.* to 1/2"):
        load("20_one_two_zero_missing.csv")
    calls = ["020202", "022200", "0.2200", "222000", "2020.0", "200020"]
    for options in ({"coding": "1/2"}, {"coding": "1/2", "missing": "0"}, {"calls": "1=0,2=2,0=NA"}):
        assert list(stored(load("20_one_two_zero_missing.csv", **options).truth).values()) == calls


def test_a_parents_initial_is_not_taken_for_a_dominant_score(load):
    with pytest.raises(InputError, match=r"'D', in 5 of 12 cells.*dominant.*--calls"):
        load("21_parents_B_and_D.csv")
    truth = load("21_parents_B_and_D.csv", calls="B=0,H=1,D=2").truth
    assert stored(truth) == {"k1": "0220", "k2": "0210", "k3": "2200"}


def test_a_reference_call_with_no_reads_is_missing(load):
    summary = load("22_no_reads_as_reference.vcf")
    assert stored(summary.truth) == {"k1": "1.20", "k2": ".21.", "k3": "01.2"}
    assert "Read 3 calls of 0/0 with no reads as missing" in told(summary)
    assert "33.33% of calls are missing" in told(summary)
    kept = load("22_no_reads_as_reference.vcf", keep_no_reads=True).truth
    assert stored(kept) == {"k1": "1020", "k2": "0210", "k3": "01.2"}


@pytest.mark.parametrize(
    ("name", "columns"),
    [("23_allele_columns.csv", "'A1', 'A2'"), ("23_axiom_allele_columns.txt", "'Ref_Allele', 'Alt_Allele'")],
)
def test_columns_of_alleles_are_not_samples(load, name, columns):
    summary = load(name)
    assert (summary.truth.samples, stored(summary.truth)) == (FOUR, CHIP)
    assert any(note.startswith("Not read as genotypes") and columns in note for note in summary.notes)


def test_fimputes_map_gives_each_markers_place_in_the_string(load):
    calls = stored(load("24_fimpute_chip_order.txt", map="24_fimpute_chip_order.map").truth)
    assert list(calls.values()) == ["210", "022", "120", "011", "101", "2.1", "002", "102", "212", "01."]


def test_kasp_deletions_are_alleles(load):
    truth = load("25_kasp_indels.csv").truth
    assert stored(truth) == {"k1": "0122", "k2": "012.", "k3": "210."}
    assert read_array(truth, "variant_allele").tolist() == [["C", "-"], ["TA", "-"], ["C", "T"]]


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("28_rqtl_no_id_column.csv", ["21.4", "19.8", "23.1", "20.2"]),
        ("28_rqtl_no_id_tied_trait.csv", ["21.4", "19.8", "21.4", "20.2"]),
    ],
)
def test_rqtl_with_no_id_column(load, name, weights):
    truth = load(name).truth
    assert (truth.samples, stored(truth)) == (("1", "2", "3", "4"), CROSS)
    assert genetic_places(truth) == [("1", 0), ("1", 5.5), ("2", 0)]
    assert read_array(truth, "sample_weight").tolist() == weights


@pytest.mark.parametrize(
    ("name", "samples_in", "second_cm"), [("29_rqtl_no_cm_row.csv", "rows", 5), ("29_rqtl_rotated.csv", "columns", 5.5)]
)
def test_rqtl_with_no_cm_or_rotated(load, name, samples_in, second_cm):
    for options in ({}, {"samples_in": samples_in}, {"format": "rqtl"}):
        summary = load(name, **options)
        assert (summary.truth.samples, stored(summary.truth)) == (FOUR, CROSS)
        assert genetic_places(summary.truth) == [("1", 0), ("1", second_cm), ("2", 0)]
        assert ("gives no cM" in str(summary.warnings)) == (second_cm == 5)


@pytest.mark.parametrize("options", [{}, {"samples_in": "rows"}])
@pytest.mark.parametrize(
    ("name", "files"), [("30_alphaimpute.txt", {"map": "30_alphaimpute.map"}), ("31_vcftools.012", {})]
)
def test_tables_with_no_header(load, name, files, options):
    truth = load(name, **files, **options).truth
    assert (truth.samples, list(stored(truth).values())) == (FOUR[:3], SIX_MARKERS)
    assert places(truth) == [("1", 1000 * number) for number in range(1, 7)]


def test_fimpute_with_two_chips(load):
    truth = load("32_fimpute_two_chips.txt", map="32_fimpute_two_chips.map").truth
    by_sample = ["".join(calls) for calls in zip(*stored(truth).values(), strict=True)]
    assert by_sample == ["01201201201201201201", "22110.00112222110.00", "0.1.2.1.2...0.0.1.2."]
    assert read_array(truth, "sample_chip").tolist() == ["1", "1", "2"]


def test_fimputes_bppos_is_a_position(load):
    truth = load("24_fimpute_chip_order.txt", map="32_fimpute_bppos.map").truth
    assert (places(truth)[0], stored(truth)["k1"]) == (("1", 1000), "022")


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("33_axiom_annotated.txt", CHIP),
        ("33_axiom_annotated_empty_column.txt", CHIP),
        ("34_dartag_dose.csv", {"k1": "2102", "k2": "0021", "k3": "200."}),
    ],
)
def test_annotated_reports_are_placed_by_their_own_columns(load, name, calls):
    truth = load(name).truth
    assert (truth.samples, stored(truth)) == (FOUR, calls)
    assert places(truth) == [("1", 1000), ("1", 2000), ("2", 500)]


def test_a_water_control_is_left_out(load):
    summary = load("35_kasp_water_control.csv")
    assert (summary.truth.samples, stored(summary.truth)) == (FOUR, {"k1": "0120", "k2": "012.", "k3": "210."})
    assert "Left out 1 water control: 'water'." in summary.notes


@pytest.mark.parametrize(
    ("name", "cm"), [("36_flapjack.map", [0, 12.5, 3.2]), ("36_flapjack_whole_cm.map", [0, 12, 3])]
)
def test_flapjack_maps_are_in_cm(load, name, cm):
    truth = load("36_flapjack.dat", map=name).truth
    assert (truth.samples, stored(truth)) == (FOUR[:3], {"k1": "021", "k2": "102", "k3": "0.2"})
    assert genetic_places(truth) == list(zip(["1H", "1H", "2H"], cm, strict=True))


@pytest.mark.parametrize(("name", "loci"), [("38_rad_one_snp_a_locus.vcf", 12), ("38_rad_mostly_one_snp.vcf", 11)])
def test_rad_loci_are_pooled_unless_the_user_says_otherwise(load, name, loci):
    pooled = load(name)
    assert pooled.truth.chromosomes == {"unplaced": slice(0, 12)}
    assert f"Its {loci} contigs are short loci" in str(pooled.notes)
    calls = stored(pooled.truth)
    apart = load(name, contigs="chromosomes")
    assert (len(apart.truth.chromosomes), stored(apart.truth)) == (loci, calls)
    assert "No imputer is scored on the" in str(apart.notes)
