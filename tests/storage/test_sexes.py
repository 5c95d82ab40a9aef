"""Finding sex chromosomes and sexes."""

import itertools
import pickle
from functools import partial

import numpy as np
import pytest

from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import ABSENT, FEMALE, MALE, MISSING, allele_counts
from imputesweep.storage.sexes.evidence import BORDER, Calls, diploid_stretches
from imputesweep.storage.sexes.finding import find_karyotypes
from imputesweep.storage.sexes.karyotypes import describe
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.target_sexes import target_karyotypes
from imputesweep.storage.truths.truth import read_chromosome
from repeated import cross
from sexed import PSEUDOAUTOSOMAL, X_MARKERS, herd, outbred, sexes, truth_of

HALF = np.arange(60) % 2 == 0
NAMES = [f"s{i}" for i in range(60)]
PLINK = ("1", "30", "31", "33")


def found_in(chromosomes, sex=None):
    """The karyotypes of genotypes in memory, laid out as `truth_of` does."""
    genotype = np.concatenate(list(chromosomes.values()))
    sizes = [len(each) for each in chromosomes.values()]
    edges = itertools.pairwise(np.cumsum([0, *sizes]).tolist())
    spans = {name: slice(*span) for name, span in zip(chromosomes, edges, strict=True)}
    position = np.concatenate([np.arange(1, n + 1) * (1000 if n == 10 else 400_000) for n in sizes])
    given = np.full(genotype.shape[1], MISSING, np.int8) if sex is None else sex
    counts, haploid = allele_counts(genotype), genotype[..., 1] == ABSENT
    rows = np.arange(len(counts))
    return find_karyotypes(Calls(spans, position, rows, given, counts.__getitem__, haploid=haploid.__getitem__))


def kinds(karyotypes):
    return {name: found.kind for name, found in karyotypes.chromosomes.items()}


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    "names, hemizygous",
    [
        (("1", "X", "Y", "MT"), MALE),
        (("chr1", "chrZ", "chrW", "chrM"), FEMALE),
        (PLINK, MALE),
        (("1", "23", "24", "26"), MALE),
        (("1", "19"), MALE),
        (("IX", "X"), MALE),
    ],
)
def test_chromosomes_sexes_and_the_pseudoautosomal_region_are_found(names, hemizygous, given):
    sex = sexes(HALF, hemizygous)
    found = found_in(herd(HALF, names=names), sex if given else None)
    assert kinds(found) == dict(zip(names[1:], ["X", "Y", "MT"], strict=False))
    assert found.sex.tolist() == sex.tolist()
    assert found.chromosomes[names[1]].pseudoautosomal == ((X_MARKERS - PSEUDOAUTOSOMAL, X_MARKERS),)
    assert found.ploidy(names[0]) is None
    assert found.ploidy(names[1])[[0, -1], :2].tolist() == [[1, 2], [2, 2]]
    if len(names) > 2:
        assert found.ploidy(names[2])[0, :2].tolist() == [1, 0]
        assert (found.ploidy(names[3]) == 1).all()


@pytest.mark.parametrize("name", ["X", "34"])
def test_given_sexes_show_a_z_under_another_name(name):
    found = found_in(herd(HALF, names=("1", name)), sexes(HALF, FEMALE))
    assert found.hemizygous_sex == FEMALE and found.is_hemizygous.tolist() == HALF.tolist()
    assert describe(found, NAMES)[1] == []


def test_a_pseudoautosomal_region_of_most_of_the_z_is_found_from_given_sexes():
    found = found_in(herd(HALF, names=("1", "Z"), pseudoautosomal=150), sexes(HALF, FEMALE))
    assert found.chromosomes["Z"].pseudoautosomal == ((90, X_MARKERS),)
    assert found.is_hemizygous.tolist() == HALF.tolist()


def test_rare_alleles_neither_break_a_pseudoautosomal_region_nor_make_one():
    single = np.arange(3000) % 2 == 0
    chromosomes = herd(single, names=("1", "X"))
    chromosomes["X"][[100, 101, 220, 221]] = 0
    chromosomes["X"][[100, 101, 220], :8:2, 0] = 1
    assert found_in(chromosomes).chromosomes["X"].pseudoautosomal == ((X_MARKERS - PSEUDOAUTOSOMAL, X_MARKERS),)


@pytest.mark.parametrize("sex", [None, sexes(HALF)])
@pytest.mark.parametrize("names", [("IX", "X"), ("2", "24"), ("22", "23"), ("L", "M"), ("1", "Y")])
def test_an_autosome_with_a_suspicious_name_stays_one(names, sex):
    rng = np.random.default_rng(0)
    assert kinds(found_in({name: outbred(rng, 60, 200) for name in names}, sex)) == {}


def test_an_x_on_which_males_are_heterozygous_is_an_autosome():
    assert kinds(found_in(herd(np.zeros(60, bool), names=("1", "X")), sexes(HALF))) == {}


@pytest.mark.parametrize("kind", ["f2", "dh", "backcross", "lines and hybrids"])
@pytest.mark.parametrize("names", [("16", "17", "18", "19", "20"), ("VI", "VII", "VIII", "IX", "X")])
def test_homozygous_chromosomes_of_crosses_and_lines_are_no_x(kind, names):
    for seed in range(5):
        genotype = cross(np.random.default_rng(seed), "dh" if kind == "dh" else "f2", 200, 5, 500)
        if kind == "backcross":
            genotype[..., 1] = 0
        elif kind == "lines and hybrids":
            genotype[:, ::2, 1] = genotype[:, ::2, 0]
        assert kinds(found_in(dict(zip(names, np.split(genotype, 5), strict=True)))) == {}


@pytest.mark.parametrize("names", [("1", "X", "Y"), PLINK[:3]])
@pytest.mark.parametrize("males", [0, 3, 60])
def test_a_file_may_hold_few_or_none_of_a_sex(names, males):
    single = np.arange(60) < males
    found = found_in(herd(single, names=names))
    assert kinds(found) == {names[1]: "X", names[2]: "Y"}
    assert found.sex.tolist() == sexes(single).tolist()


def test_clear_calls_overrule_the_file_and_the_samples_are_named():
    given = sexes(HALF)
    given[[0, 1]] = FEMALE, MALE
    found = found_in(herd(HALF, names=("1", "X")), given)
    assert found.sex.tolist() == sexes(HALF).tolist()
    first, second = describe(found, NAMES)[1]
    assert "given as male, with the calls of a female: 's1'" in first
    assert "given as female, with the calls of a male: 's0'" in second


def test_an_inbred_female_with_no_y_stays_as_given():
    chromosomes = herd(HALF)
    chromosomes["X"][:, 1, 1] = chromosomes["X"][:, 1, 0]
    assert found_in(chromosomes, sexes(HALF)).sex[1] == FEMALE


def test_homozygous_females_of_a_cross_stay_as_given():
    genotype = cross(np.random.default_rng(1), "f2", 200, 4, 400)
    single = np.arange(200) < 100
    genotype[300:, :, 1] = np.where(single, genotype[300:, :, 0], 0)  # a daughter's father has the first line's X
    found = found_in(dict(zip(["1", "2", "3", "X"], np.split(genotype, 4), strict=True)), sexes(single))
    assert found.sex.tolist() == sexes(single).tolist()


def test_the_sex_of_inbred_lines_shows_only_on_y():
    chromosomes = {name: genotype[..., [0, 0]] for name, genotype in herd(HALF).items()}
    assert found_in(chromosomes).sex.tolist() == sexes(HALF).tolist()
    del chromosomes["Y"]
    found = found_in(chromosomes)
    assert (found.sex == MISSING).all() and found.ploidy("X") is None and found.key(["1", "X"]) == []


def test_samples_with_few_x_markers_stay_unknown_unless_they_are_written_haploid():
    chromosomes = herd(HALF, names=("1", "X", "Y"))
    chromosomes["Y"][:, :4] = MISSING
    for name in "1", "X":
        chromosomes[name][np.arange(len(chromosomes[name])) % 100 != 50, :4] = MISSING
    chromosomes["X"][:, :4, 1] = chromosomes["X"][:, :4, 0]
    chromosomes["X"][[50, 150], 2, 1] = ABSENT
    found = found_in(chromosomes)
    assert found.sex[:4].tolist() == [MISSING, MISSING, MALE, MISSING]
    assert found.ploidy("X")[0, 0] == 2 and found.ploidy("Y")[0, 0] == 0
    assert "3 samples of unknown sex, taken as diploid on X" in describe(found, NAMES)[0][2]


def test_a_filler_on_the_y_of_females_is_not_taken_for_a_y():
    chromosomes = herd(HALF)
    chromosomes["Y"][:, ~HALF] = 0
    found = found_in(chromosomes)
    assert found.sex.tolist() == sexes(HALF).tolist() and not found.ploidy("Y")[:, ~HALF].any()


def test_stretches_are_the_best_of_all_paths():
    rng = np.random.default_rng(0)
    paths = np.array(list(itertools.product([0, 1], repeat=9)))
    for log_odds in rng.normal(0, 8, (50, 9)):
        best = paths[np.argmax(paths @ log_odds - BORDER * np.abs(np.diff(paths)).sum(axis=1))]
        assert diploid_stretches(log_odds).tolist() == best.tolist()


def test_impossible_calls_are_read_as_missing_and_counted(tmp_path):
    chromosomes = herd(HALF, errors=0.01)
    truth = truth_of(tmp_path / "t.zarr", chromosomes)
    assert read_chromosome(truth, "1").call_ploidy is None
    blanked = 0
    for name in "X", "Y", "MT":
        read, written = read_chromosome(truth, name), allele_counts(chromosomes[name])
        wrong = ((read.call_ploidy == 1) & (written == 1)) | ((read.call_ploidy == 0) & (written != MISSING))
        assert wrong.any() and (read.counts == np.where(wrong, MISSING, written)).all()
        blanked += wrong.sum()
    assert truth.karyotypes.impossible_calls(chromosomes) == blanked
    assert "karyotypes" in vars(pickle.loads(pickle.dumps(truth)))


@pytest.mark.parametrize("names", [("1", "X"), ("1", "30")])
@pytest.mark.parametrize("bulls", [0, 30, 60])
def test_targets_get_their_own_sexes_whatever_the_population_holds(tmp_path, names, bulls):
    single = np.concatenate([np.arange(60) < bulls, HALF[:20]])
    chromosomes = herd(single, names=names)
    truth = truth_of(tmp_path / "t.zarr", {name: genotype[:, :60] for name, genotype in chromosomes.items()})
    rows = np.random.default_rng(0).permutation(np.arange(1, truth.n_markers, 3))
    counts = allele_counts(np.concatenate(list(chromosomes.values()))[rows, 60:])
    targets = partial(target_karyotypes, truth, truth_row=rows)
    found = targets(20, None, counts=counts.__getitem__)
    assert found.sex.tolist() == sexes(HALF[:20]).tolist()
    ploidy = found.ploidy(names[1])
    assert (ploidy[:-PSEUDOAUTOSOMAL] == np.where(HALF[:20], 1, 2)).all() and (ploidy[-25:] == 2).all()
    one_bull = targets(1, np.array([MALE], np.int8), counts=counts[:, :1].__getitem__)
    assert (one_bull.ploidy(names[1])[:180] == 1).all()


def test_targets_with_no_marker_on_x_have_the_given_sex(tmp_path):
    chromosomes = herd(HALF)
    truth, counts = truth_of(tmp_path / "t.zarr", chromosomes), allele_counts(chromosomes["1"][:, :3])
    given = np.array([MALE, FEMALE, MISSING], np.int8)
    found = target_karyotypes(truth, 3, given, np.arange(200), counts.__getitem__)
    assert [found.ploidy(name)[0].tolist() for name in ("X", "Y", "MT")] == [[1, 2, 2], [1, 0, 0], [1, 1, 1]]


def test_the_import_infers_the_sexes_of_hapmap(data, tmp_path):
    folder = data / "human_hapmap_x"
    summary = import_truth(Source(path=folder / "hapmap_chrX.vcf.gz"), tmp_path / "t.zarr")
    assert "Sex: 147 males and 132 females, 279 inferred from the calls." in summary.notes
    rows = [line.split(",") for line in (folder / "samples.csv").read_text().splitlines()[1:]]
    males = {name for name, sex in zip(summary.truth.samples, summary.truth.karyotypes.sex, strict=True) if sex == MALE}
    assert males == {row[0] for row in rows if row[4] == "M"}


def test_the_24_of_sheep_is_an_autosome(data, tmp_path):
    source = Source(path=data / "sheep_2breeds" / "Kijas2016_Sheep_subset.ped.gz")
    assert kinds(import_truth(source, tmp_path / "t.zarr").truth.karyotypes) == {}
