"""What a truth store keeps beside diploid calls: ploidy, sex, parents, chips and allele depths."""

import subprocess

import numpy as np
import pytest
import zarr

from campaigns import genotypes_of, mosaics
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.populations.curation import Curation, curate
from imputesweep.storage.dimensions import arrays_of
from imputesweep.storage.formats import source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import UNPLACED, text
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.sample_columns import read_columns
from imputesweep.storage.truths.writer import write_truth
from support import CASES

HEAD = """##fileformat=VCFv4.2
##contig=<ID=X>
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
"""


@pytest.fixture
def load(tmp_path):
    return lambda path, **options: import_truth(Source(path=path, **options), tmp_path / "t.zarr").truth


def vcf(path, *records, head=HEAD):
    """Each record is "CHROM POS ALT FORMAT call call call"."""
    rows = [f"{contig} {at} . A {alt} . . . {rest}\n" for contig, at, alt, rest in (r.split(" ", 3) for r in records)]
    path.write_text((head + "".join(rows)).replace(" ", "\t"))
    return path


def test_haploid_calls_are_kept_and_masks_see_homozygotes_under_the_same_digest(load, tmp_path):
    diploid = load(vcf(tmp_path / "d.vcf", "X 1 G GT 1/1 0/1 ./.", "X 2 G GT 0/0 1|0 1/1"))
    seen = next(Population(diploid, ("X",)).read()).call_genotype
    assert "haploid" not in Population(diploid, ("X",)).kinds

    truth = load(vcf(tmp_path / "h.vcf", "X 1 G GT 1 0/1 .", "X 2 G GT 0 1|0 1"))
    assert truth.read().call_genotype.tolist() == [[[1, -2], [0, 1], [-1, -1]], [[0, -2], [1, 0], [1, -2]]]
    assert (truth.digest, truth.heterozygosity, truth.missing) == (diploid.digest, 0.4, 1 / 6)
    assert "haploid" in Population(truth, ("X",)).kinds
    assert (next(Population(truth, ("X",)).read()).call_genotype == seen).all()


DEPTHS = {
    "X 5 G GT 0/0 0/1 1/1": [[-1, -1]] * 3,
    "X 4 G GT:AD 0/0:7,0 0/1:40000,3 ./.:.": [[7, 0], [32767, 3], [-1, -1]],
    "X 3 . GT:AD 0/0:9 0/0:2 0/0:.": [[9, 0], [2, 0], [-1, -1]],
    "X 2 G GT:AD 0/0:0 0/1:4 1/1:8": [[-1, -1]] * 3,  # VarScan's, of ALT alone
    "X 1 G GT 0/0 0/0 0/1": [[-1, -1]] * 3,
}


@pytest.mark.parametrize("head", [HEAD, HEAD.replace("ID=AD", "ID=XX")], ids=["declared", "undeclared"])
def test_allele_depths_of_a_vcf(load, tmp_path, monkeypatch, head):
    monkeypatch.setattr(source, "BLOCK_CALLS", 3)
    path = vcf(tmp_path / "g.vcf", *DEPTHS, "X 9 G,T GT:AD 0/2:1,2,3 0/0:1,0,0 0/0:1,0,0", head=head)
    assert load(path).read().call_AD.tolist() == list(DEPTHS.values())[::-1]
    assert load(vcf(tmp_path / "plain.vcf", "X 1 G GT 0/0 0/0 0/1")).read().call_AD is None


@pytest.mark.needs("bcftools")
def test_allele_depths_of_a_bcf(load, tmp_path):
    subprocess.run(["bcftools", "view", "-Ob", "-o", tmp_path / "g.bcf", vcf(tmp_path / "g.vcf", *DEPTHS)], check=True)
    assert load(tmp_path / "g.bcf").read().call_AD.tolist() == list(DEPTHS.values())[::-1]


def test_allele_depths_of_another_programs_vcf_zarr(load, tmp_path):
    group = zarr.create_group(tmp_path / "g.vcz")
    arrays = {
        "sample_id": ["a"],
        "contig_id": ["1"],
        "variant_contig": [0, 0],
        "variant_position": [1, 2],
        "variant_allele": [["A", "G", ""], ["A", "", ""]],
        "call_genotype": [[[0, 1]], [[0, 0]]],
        "call_AD": np.int8([[[3, 4, -2]], [[5, -2, -2]]]),
    }
    for name, values in arrays.items():
        group.create_array(name, data=text(values) if np.array(values).dtype.kind == "U" else np.array(values))
    assert load(tmp_path / "g.vcz").read().call_AD.tolist() == [[[3, 4]], [[5, 0]]]


PED = "f dad 0 0 1 -9 A A A G\nf mum 0 0 2 -9 A G G G\nf kid dad mum 0 -9 A G A G\n"


def ped(folder, rows=PED):
    (folder / "g.map").write_text("1 k1 0 100\n1 k2 0 200\n")
    (folder / "g.ped").write_text(rows)
    return folder / "g.ped"


def test_a_table_adds_to_the_sex_and_parents_of_a_ped_and_keeps_its_own_text(load, tmp_path):
    (tmp_path / "s.csv").write_text("id,Sex,Sire\nkid,female,NA\ndad,,grandad\n")
    truth = load(ped(tmp_path), sample_info=tmp_path / "s.csv")
    assert truth.read().sex.tolist() == [1, 2, 2]
    assert truth.read().parent_id.tolist() == [["grandad", ""], ["", ""], ["dad", "mum"]]
    assert read_columns(truth) == {"family": ["f"] * 3, "sex": ["", "", "female"], "sire": ["grandad", "", "NA"]}


def test_parents_get_their_family_where_names_repeat(load, tmp_path):
    samples = load(ped(tmp_path, PED + "g kid dad 0 1 -9 A A G G\n")).read()
    assert samples.parent_id[2:].tolist() == [["f_dad", "f_mum"], ["g_dad", ""]]


def test_what_is_no_pedigree_is_not_taken_for_one(load, tmp_path):
    (tmp_path / "s.csv").write_text("id,mat\na,110\nb,95\n")
    samples = load(ped(tmp_path, "f a 0 0 0 -9 A A A G\nf b 0 0 0 -9 A G G G\n"), sample_info=tmp_path / "s.csv").read()
    assert (samples.sex, samples.parent_id) == (None, None)


@pytest.mark.needs("plink2")
def test_sex_and_parents_of_a_fam_and_a_psam(load, tmp_path):
    ped(tmp_path)
    for made, suffix in (("--make-bed", "bed"), ("--make-pgen", "pgen")):
        options = ["--threads", "1", "--memory", "640", "--out", tmp_path / "p"]
        subprocess.run(["plink2", "--pedmap", tmp_path / "g", made, *options], check=True, capture_output=True)
        samples = load(tmp_path / f"p.{suffix}").read()
        assert (samples.sex.tolist(), samples.parent_id[2].tolist()) == ([1, 2, -1], ["dad", "mum"])


def test_fimputes_chips(load, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CALLS", 21)
    found = load(CASES / "32_fimpute_two_chips.txt", map=CASES / "32_fimpute_two_chips.map").read()
    assert found.chip_id[found.chip_index].tolist() == ["1", "1", "2"]
    assert found.chip_typed.T.tolist() == [[True] * 20, [True, False] * 10]


@pytest.fixture
def lines(tmp_path):
    genotype = mosaics(samples=6, inbred=True)
    genotype[:, 0, 1] = -2
    record = genotypes_of(
        genotype,
        call_AD=np.arange(720, dtype=np.int16).reshape(60, 6, 2),
        sex=np.int8([1, 1, 1, 2, 2, 2]),
        parent_id=text([(f"father{i}", "") for i in range(6)]),
        chip_id=text(["dense", "sparse"]),
        chip_index=np.int32([0, 0, 0, 0, 0, 1]),
        chip_typed=np.arange(120).reshape(60, 2) % 4 < 3,
    )
    return write_truth(tmp_path / "lines.zarr", [record], origin="test", sample_info={"set": list("aababb")})


def test_all_of_it_is_imported_from_a_truth_and_survives_filters(lines, load, tmp_path):
    options = Curation(only={"set": "a"}, min_maf=0.1)
    curated, _ = curate(load(lines.path), options, np.random.default_rng(0), tmp_path / "c.zarr", "curated")
    expected = lines.read(samples=np.array([0, 1, 3]))
    expected = expected.isel(variants=(expected.frequency > 0) & (expected.frequency < 1))
    assert curated.haploid and 0 < curated.n_markers < 60
    for name, values in arrays_of(expected).items():
        assert name == "variant_row" or getattr(curated.read(), name).tolist() == values.tolist()


def test_a_pseudo_s0_individual_has_its_lines_for_parents(lines, tmp_path):
    paired, _ = curate(lines, Curation(pseudo_s0=True), np.random.default_rng(0), tmp_path / "c.zarr", "paired")
    found, given = paired.read(), lines.read()
    pairs = np.array([[int(name[1:]) for name in pair] for pair in found.parent_id.tolist()])
    assert sorted(pairs.ravel()) == list(range(6)) and not paired.haploid
    assert (found.call_genotype == given.call_genotype[:, pairs, 0]).all()
    assert (found.call_AD == given.call_AD[:, pairs].sum(axis=2)).all()
    for name in ("sex", "chip_index"):
        agreed = [first if first == second else -1 for first, second in getattr(given, name)[pairs]]
        assert getattr(found, name).tolist() == agreed and -1 in agreed


@pytest.mark.parametrize(
    ("sizes", "step", "pooled"),
    [([2, 3] * 4, 20, True), ([2, 3] * 4, 5000, False), ([2, 3] * 3 + [9] * 7, 20, False), ([2, 3], 20, False)],
)
def test_short_contigs_with_a_few_markers_are_pooled(load, tmp_path, sizes, step, pooled):
    records = [f"c{contig} {step * (i + 1)} G GT 0/0 0/1 1/1" for contig, n in enumerate(sizes) for i in range(n)]
    assert (list(load(vcf(tmp_path / "g.vcf", *records)).chromosomes) == [UNPLACED]) == pooled
