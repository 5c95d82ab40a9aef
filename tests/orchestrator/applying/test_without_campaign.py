from contextlib import nullcontext
from dataclasses import replace

import cyvcf2
import numpy as np
import pandas as pd
import pytest

import sexed
from campaigns import genotypes_of, unruly_java
from held_out import blanked, compare_with_truth, every, on_markers, sample_table, write
from imputesweep.experiments.applying.checking import effort
from imputesweep.experiments.applying.stretches import stretches_of
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.without_campaign import impute, read_setting
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.storage.dimensions import join
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import ABSENT, text
from imputesweep.storage.truths.importing import import_truth
from support import heard, imputesweep

HERD = genotypes_of(sexed.outbred(np.random.default_rng(0), 160, 400, jumps=0.005), phased=False)
PANEL, NEW = HERD.isel(samples=slice(100)), HERD.isel(samples=slice(100, None))
ON_CHIP = NEW.isel(variants=every(NEW, 5))


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1) as connected:
        yield connected


@pytest.fixture
def run(cluster, tmp_path):
    """Impute genotypes, or a list of them as several files, to `run.out`. Returns what was told."""

    def imputed(targets, panel=None, setting=None, out="out.vcf.gz", **options):
        files = targets if isinstance(targets, list) else [targets]
        source = Source(path=[write(tmp_path / f"file{i}.vcf", one) for i, one in enumerate(files)])
        panel = panel and Source(path=write(tmp_path / "panel.vcf", panel))
        with heard() as told:
            request = Request(source, tmp_path / out, force=True, **options)
            impute(request, lambda: nullcontext(cluster), panel=panel, setting=setting)
        return "\n".join(told)

    imputed.out = tmp_path / "out.vcf.gz"
    return imputed


def read_back(path, **options):
    return join(list(read_source(Source(path=path, **options)).blocks), "variants")


def is_honest(found, samples=slice(None)):
    table = found.samples.iloc[samples]
    stated = np.average(table["expected_error"], weights=table["imputed"])
    return 1 / 1.3 < stated / (found.wrong[:, samples].sum() / found.scored[:, samples].sum()) < 1.3


@pytest.mark.parametrize("setting", ["hmm", "knn", pytest.param("beagle ne=100", marks=pytest.mark.needs("beagle"))])
def test_a_mixed_file_gets_the_calls_of_a_panel_with_its_targets_and_an_honest_error(run, setting):
    mixed = blanked(HERD, ~every(HERD, np.repeat([1, 5], [100, 60])))
    told = run(mixed, setting=setting, fill_all=True)
    together = compare_with_truth(run.out, mixed, HERD)
    assert "Found 2 chips: 100 samples on 400 markers, 60 samples on 80 markers." in told
    assert together.samples["chip"].tolist() == ["400 markers"] * 100 + ["80 markers"] * 60
    assert is_honest(together, slice(100, None))
    assert together.correlation(axis=1) > 0.5

    run(ON_CHIP, PANEL, setting, fill_all=True)
    assert (compare_with_truth(run.out, ON_CHIP, NEW).wrong == together.wrong[:, 100:]).all()


@pytest.mark.needs("beagle")
def test_the_samples_that_beagle_gets_wrong_are_known_although_it_shows_little_doubt(run):
    run(NEW.isel(variants=every(NEW, 12)), PANEL, "beagle ne=1 em=false", fill_all=True)
    found = compare_with_truth(run.out, NEW.isel(variants=every(NEW, 12)), NEW)
    assert is_honest(found) and found.correlation(axis=0) > 0.75


def test_each_of_several_files_is_a_chip_with_an_error_of_its_own_and_the_denser_helps_the_sparser(run):
    few, middle, sparse = (
        HERD.isel(samples=slice(15)),
        HERD.isel(samples=slice(15, 120)),
        HERD.isel(samples=slice(120, None)),
    )
    files = [one.isel(variants=every(HERD, step)) for one, step in ((middle, 2), (sparse, 6))]
    told = run(files, few, fill_all=True)
    truth = HERD.isel(samples=slice(15, None))
    found = compare_with_truth(run.out, blanked(truth, ~every(HERD, np.repeat([2, 6], [105, 40]))), truth)
    assert "105 samples on file0: " in told and "40 samples on file1: " in told
    assert is_honest(found, slice(105)) and is_honest(found, slice(105, None))

    run(files[1], few, fill_all=True)
    assert found.wrong[:, 105:].sum() < 0.9 * compare_with_truth(run.out, files[1], sparse).wrong.sum()


def test_chips_that_only_partly_overlap_complete_each_other(run):
    has = np.arange(400)[:, None] % 4 != np.repeat([0, 1], 80)
    run([HERD.isel(variants=has[:, 0], samples=slice(80)), HERD.isel(variants=has[:, -1], samples=slice(80, None))])
    found = compare_with_truth(run.out, blanked(HERD, ~has), HERD)
    assert not found.withheld.any()
    assert found.real < 0.08 and is_honest(found)
    assert read_back(run.out).call_genotype_phased.all()


@pytest.mark.parametrize("is_large", [False, True])
def test_gaps_are_measured_where_they_are(run, monkeypatch, is_large):
    gappy = blanked(HERD, np.random.default_rng(1).random((400, 160)) < np.repeat([0.01, 0.7], [120, 40]))
    if is_large:  # workers know the genome only from their stretch
        monkeypatch.setattr("imputesweep.orchestrator.applying.delivery.stretches_of", of_larger_genome)
    run(gappy)
    found = compare_with_truth(run.out, gappy, HERD)
    errors = found.samples["expected_error"]
    assert errors[120:].mean() > 2 * errors[:120].mean()
    # Taken for part of a large job, so small a file has few hidden errors: seeds give 0.9 to 1.8 times the real rate.
    factor = 2 if is_large else 1.2
    assert 1 / factor < found.stated / found.real < factor


def of_larger_genome(herd, part, method, genome):
    return stretches_of(herd, part, method, genome=effort.FREE_CALLS // 100)


def test_what_cannot_be_imputed_stays_missing_and_is_listed_unless_it_is_asked_for(run, tmp_path):
    rng = np.random.default_rng(2)
    genotype = HERD.call_genotype.copy()
    genotype[[51, 52]] = rng.integers(2, size=(2, 160, 2))  # two misplaced markers
    genotype[:, 158] = rng.permuted(genotype[:, :100], axis=1)[:, 0]  # a sample with no haplotype of the panel's
    herd = replace(HERD, call_genotype=genotype)
    empty = (np.arange(160) == 159) & ~np.isin(np.arange(400), [0, 100, 200])[:, None]
    targets = blanked(herd, empty).isel(variants=every(herd, 5), samples=slice(100, None))

    told = run(targets, herd.isel(samples=slice(100)))
    table, calls = sample_table(run.out), read_back(run.out).counts
    assert (table.loc["s159", "imputed"], table.loc["s159", "missing"]) == (0, 397)
    assert table.loc["s159", "note"] == "next to no calls; left missing"
    assert "1 sample with next to no calls, left missing" in told
    assert not table.loc["s158", "expected_error"] < 4 * table["expected_error"].median()
    listed = pd.read_csv(tmp_path / "out.poor_markers.csv")["marker"].tolist()
    assert {"m1_51", "m1_52"} & set(listed) and len(listed) < 5
    assert [record.ID for record in cyvcf2.VCF(str(run.out)) if record.INFO.get("POOR")] == listed
    assert ((calls[:, :58] < 0).all(axis=1) == np.isin(herd.variant_id, listed)).all()

    assert "; 0 stay missing" in run(targets, herd.isel(samples=slice(100)), fill_all=True)
    assert sample_table(run.out).loc["s159", "expected_error"] > 0.3
    run(ON_CHIP, PANEL)
    assert not (tmp_path / "out.poor_markers.csv").exists()


@pytest.mark.parametrize("in_one_file", [False, True])
def test_markers_that_a_whole_breed_lacks_get_their_real_error(run, in_one_file):
    other = sexed.outbred(np.random.default_rng(1), 60, 400, jumps=0.005)
    herd = genotypes_of(np.concatenate([PANEL.call_genotype, other], axis=1), phased=False)
    true = herd if in_one_file else herd.isel(samples=slice(100, None))
    given = blanked(true, every(true, 12)[:, None] & (np.arange(true.n_samples) >= true.n_samples - 60))
    run(given, None if in_one_file else PANEL, fill_all=True)
    found = compare_with_truth(run.out, given, true)
    assert found.real > 0.3 and is_honest(found, slice(-60, None))


def test_markers_that_few_of_the_panel_have_get_their_real_error(run):
    is_new = np.arange(400) % 10 == 1
    run(ON_CHIP, blanked(PANEL, is_new[:, None] & (np.arange(100) >= 6)))
    found = compare_with_truth(run.out, ON_CHIP, NEW)
    assert found.wrong[is_new].mean() > 3 * found.wrong[~is_new].mean()
    assert found.err[is_new].mean() == pytest.approx(found.wrong[is_new].mean(), rel=0.3) and is_honest(found)


def test_a_hopeless_lift_does_not_withhold_the_gaps_that_fill_well(run):
    gaps = np.random.default_rng(0).random(HERD.counts.shape) < 0.03
    given = blanked(HERD, gaps | ~every(HERD, np.repeat([1, 4], [4, 156])))
    assert "no better than by allele frequency" in run(given)
    found = compare_with_truth(run.out, given, HERD)
    assert found.withheld.mean() > 0.05 and not found.withheld[::4].any()


def test_an_animal_on_two_chips_gets_its_dense_calls_and_stands_in_the_panel_once(run):
    calves = blanked(NEW, ~every(NEW, np.full(60, 5)))
    run(given := join([PANEL, calves], "samples"))
    plain = compare_with_truth(run.out, given, HERD)
    twice = replace(PANEL.isel(samples=slice(30)), sample_id=text([f"again{i}" for i in range(30)]))
    run(given := join([PANEL, calves, blanked(twice, ~every(twice, np.repeat([1, 2], [20, 10])))], "samples"))
    found = compare_with_truth(run.out, given, join([HERD, twice], "samples"))
    assert found.scored[:, 180:].any() and not found.wrong[:, 180:].any()
    assert (found.wrong[:, :160] == plain.wrong).all()


@pytest.mark.parametrize("panel", [None, PANEL.isel(samples=slice(20))])
@pytest.mark.needs("time")
def test_repeats_among_the_targets_cost_no_accuracy_and_do_not_flatter_the_error(run, panel):
    true = join([HERD.isel(samples=slice(20, None)), replace(NEW, sample_id=NEW.sample_id + "again")], "samples")
    missing = np.random.default_rng(0).random((400, 200)) < 0.3
    neither = missing[:, 80:140] & missing[:, 140:]
    given = blanked(true, missing)
    assert "60 targets with the calls of another" in run(given, panel)
    found = compare_with_truth(run.out, given, true)
    assert is_honest(found, slice(80)) and is_honest(found, slice(80, None))
    assert (found.wrong[:, 80:140] == found.wrong[:, 140:]).all() and not found.wrong[:, 140:][~neither].any()
    assert found.samples["note"].iloc[140:].notna().all()

    once = blanked(true.isel(samples=slice(140)), np.hstack([missing[:, :80], neither]))
    run(once, panel)
    assert (compare_with_truth(run.out, once, true.isel(samples=slice(140))).wrong == found.wrong[:, :140]).all()


def test_a_repeat_is_lifted_on_a_chromosome_that_only_its_sparser_chip_has(run):
    true = join([HERD, genotypes_of(sexed.outbred(np.random.default_rng(1), 160, 100), "2", phased=False)], "variants")
    new, is_first = true.isel(samples=slice(100, None)), np.arange(500) < 400
    again = replace(new, sample_id=new.sample_id + "again")
    told = run([new.isel(variants=is_first), again.isel(variants=every(new, 2))], true.isel(samples=slice(100)))
    assert "60 targets with the calls of another" in told
    assert (read_back(run.out).counts[400:] == np.tile(new.counts[400:], 2)).mean() > 0.85


def test_a_sample_with_few_calls_is_no_empty_well_where_all_have_few(run):
    kept = np.random.default_rng(0).random((400, 160)) < np.repeat([0.2, 0.03, 0.003], [150, 9, 1])
    run(blanked(HERD, ~kept))
    assert sample_table(run.out)["note"].str.contains("next to no calls", na=False).tolist() == [False] * 159 + [True]


def test_a_chromosome_that_a_chip_lacks_is_guessed_only_if_that_is_asked_for(run):
    second = genotypes_of(sexed.outbred(np.random.default_rng(1), 160, 100), "2", phased=False)
    true = join([HERD.isel(variants=slice(200)), second], "variants")
    missing = ~every(true, np.repeat([1, 5], [100, 60]))
    missing[200:, 100:] = True
    given = blanked(true, missing)
    assert "Left 6,000 calls missing on chromosomes where" in run(given)
    run(given, fill_all=True)
    found = compare_with_truth(run.out, given, true)
    assert not found.withheld.any()
    assert found.err[200:].mean() == pytest.approx(found.wrong[200:, 100:].mean(), rel=0.2)


def test_the_table_of_another_output_with_the_same_stem_is_kept(run, cluster, tmp_path):
    run(ON_CHIP, PANEL, "major")
    before = (tmp_path / "out.samples.csv").read_text()
    for name in ("out.bed", "out.bcf"):
        request = Request(Source(path=tmp_path / "panel.vcf"), tmp_path / name)
        impute(request, lambda: nullcontext(cluster), setting="major")
    assert [path.read_text() for path in tmp_path.glob("out.samples.*.csv")] == [before]
    assert len(sample_table(tmp_path / "out.bed")) == 100


def test_a_table_and_a_file_with_bases_align_alike_in_any_order(cluster, tmp_path):
    panel = write(tmp_path / "panel.vcf", PANEL)
    bases = write(tmp_path / "a.vcf", NEW.isel(variants=every(NEW, 3), samples=slice(30)))
    rest = NEW.isel(variants=every(NEW, 2), samples=slice(30, None))
    table = tmp_path / "b.csv"
    pd.DataFrame(rest.counts.T, pd.Index(rest.sample_id.tolist(), name="id"), rest.variant_id.tolist()).to_csv(table)
    for number, (paths, given) in enumerate([([table, bases, panel], None), ([bases, table], Source(path=panel))]):
        request = Request(Source(path=paths, samples_in="rows"), tmp_path / f"{number}.vcf")
        impute(request, lambda: nullcontext(cluster), panel=given, setting="major")
        found = read_back(request.out)
        columns = [found.sample_id.tolist().index(name) for name in rest.sample_id.tolist()]
        assert found.alleles == HERD.alleles and (found.counts[::2, columns] == rest.counts).all()


def test_a_threshold_leaves_the_doubtful_calls_missing(run):
    run(ON_CHIP, PANEL)
    everything = compare_with_truth(run.out, ON_CHIP, NEW)
    told = run(ON_CHIP, PANEL, min_probability=0.9)
    sure = compare_with_truth(run.out, ON_CHIP, NEW)
    assert f"Left {sure.withheld.sum():,} calls missing, with a probability under 0.9." in told
    assert sure.real < 0.1 and sure.real < 0.5 * everything.real
    assert 0.6 < sure.stated / sure.real < 1.3  # seeds give 0.7 to 1.0: what is kept was chosen for seeming sure
    assert everything.wrong[sure.withheld].mean() > 0.1


def test_the_output_is_phased_and_keeps_the_phase_that_was_given(run):
    def switches(found):
        at = [np.flatnonzero((found.counts[:, i] == 1) & (NEW.counts[:, i] == 1)) for i in range(60)]
        same = [found.call_genotype[rows, i, 0] == NEW.call_genotype[rows, i, 0] for i, rows in enumerate(at)]
        return np.mean(np.concatenate([np.diff(one) for one in same]))

    unphased = replace(ON_CHIP, call_genotype=np.sort(ON_CHIP.call_genotype, axis=2))
    run(unphased, PANEL)
    found = read_back(run.out)
    assert found.call_genotype_phased.all() and switches(found) < 0.15

    run(replace(ON_CHIP, call_genotype_phased=~ON_CHIP.call_genotype_phased), PANEL)
    kept = read_back(run.out)
    assert (kept.call_genotype[::5] == ON_CHIP.call_genotype).all() and switches(kept) < switches(found)

    run(unphased, PANEL, "knn")
    assert not read_back(run.out).call_genotype_phased.any()


def test_samples_are_matched_by_their_calls(run):
    numbered_alike = replace(NEW.isel(variants=every(NEW, 2)), sample_id=PANEL.sample_id[:60])
    assert "60 targets named as a sample of the population, but with other calls" in run(numbered_alike, PANEL)
    under_panel_names = read_back(run.out).counts
    run(NEW.isel(variants=every(NEW, 2)), PANEL)
    assert (under_panel_names == read_back(run.out).counts).all()
    with pytest.raises(InputError, match="60 names would stand twice"):
        run(numbered_alike, PANEL, with_panel=True)

    some = HERD.isel(variants=every(HERD, 2), samples=slice(90, 120))
    run(some, PANEL)
    found = compare_with_truth(run.out, some, HERD.isel(samples=slice(90, 120)))
    assert not found.wrong[:, :10].any() and found.wrong[:, 10:].any()
    assert (found.samples["expected_error"] == 0).tolist() == [True] * 10 + [False] * 20


def test_the_panel_can_be_written_too(run):
    panel = blanked(PANEL, np.random.default_rng(0).random((400, 100)) < 0.02)
    run(ON_CHIP, panel, with_panel=True)
    given = join([blanked(NEW, ~every(NEW, np.full(60, 5))), panel], "samples")
    found = compare_with_truth(run.out, given, join([NEW, PANEL], "samples"))
    assert found.samples.index.tolist() == given.sample_id.tolist()
    assert set(found.samples["note"][60:]) == {"of the panel"}
    assert not found.withheld.any()


@pytest.mark.parametrize(("names", "as_haploid"), [(("1", "X", "Y"), False), (("1", "Z", "W"), True)])
def test_the_hemizygous_sex_gets_one_allele_and_the_other_no_y(run, names, as_haploid):
    single = np.arange(120) % 2 == 0
    chromosomes = sexed.herd(single, names=names, errors=0)
    specific = np.arange(460) < 200 + sexed.X_MARKERS - sexed.PSEUDOAUTOSOMAL
    herd = join([genotypes_of(genotype, name, phased=False) for name, genotype in chromosomes.items()], "variants")
    on_y = herd.variant_chromosome == names[2]
    has_one = ((specific & (herd.variant_chromosome == names[1])) | on_y)[:, None] & single
    if as_haploid:
        herd.call_genotype[..., 1][has_one] = ABSENT
    targets = herd.isel(variants=every(herd, 4), samples=slice(80, None))

    run(targets, herd.isel(samples=slice(80)), fill_all=True)
    found = read_back(run.out)
    found = found.isel(variants=np.argsort(found.variant_id)[np.argsort(np.argsort(herd.variant_id))])
    has_one, is_new = has_one[:, 80:], on_markers(targets, herd.variant_id.tolist()) < 0
    assert set(found.counts[has_one]) == {0, 2}
    assert ((found.call_genotype[..., 1] == ABSENT) == (has_one & as_haploid)).all()
    assert (found.counts[~specific & ~on_y][:, single[80:]] == 1).any()
    assert (found.counts[on_y[:, None] & ~single[80:] & is_new] == -1).all()
    table = sample_table(run.out)
    assert (table["sex"] == ("male" if names[1] == "X" else "female")).tolist() == single[80:].tolist()
    assert not table["missing"].any()


def test_a_table_that_counts_the_other_allele_gives_the_same_output(cluster, tmp_path):
    def table(name, genotypes, counts):
        frame = pd.DataFrame(counts.T, pd.Index(genotypes.sample_id.tolist(), name="id"), genotypes.variant_id.tolist())
        frame.to_csv(tmp_path / name)
        return Source(path=tmp_path / name, map=tmp_path / "map.csv", whole_calls=True)

    pd.DataFrame({"marker": HERD.variant_id.tolist(), "chr": 1, "bp": HERD.variant_position}).to_csv(
        tmp_path / "map.csv", index=False
    )
    panel, outputs = table("panel.csv", PANEL, PANEL.counts), []
    for name, counts in ("same", ON_CHIP.counts), ("opposite", 2 - ON_CHIP.counts):
        request = Request(table(f"{name}.csv", ON_CHIP, counts), tmp_path / f"{name}.vcf.gz")
        impute(request, lambda: nullcontext(cluster), panel=panel)
        outputs.append(read_back(request.out).counts)
    assert (outputs[0] == outputs[1]).all()


@pytest.mark.parametrize("out", ["out.bcf", "out.vcf", "out.bed", "out.pgen", "out.hmp.txt", "out.zarr"])
def test_every_format_holds_the_calls_of_the_vcf(run, tmp_path, out):
    targets = replace(ON_CHIP, sample_id=text([f"cow{i}" for i in range(60)]))
    run(targets, PANEL, "knn")
    assert f"Wrote {tmp_path / out}" in run(targets, PANEL, "knn", out=out)
    as_vcf, found = read_back(run.out), read_back(tmp_path / out)
    is_swapped = found.variant_allele[:, :1] != as_vcf.variant_allele[:, :1]
    assert found.sample_id.tolist() == as_vcf.sample_id.tolist()
    assert (np.where(is_swapped & (found.counts >= 0), 2 - found.counts, found.counts) == as_vcf.counts).all()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("hmn", "did you mean 'hmm'"),
        ("hmm ne", "'ne' is not NAME=VALUE"),
        ("hmm ne=-3", "ne = -3"),
        ("hmm nee=3", "did you mean 'ne'"),
        ("hmm ne='3", "no closing quotation"),
        ("", "algorithm"),
    ],
)
def test_a_bad_setting_is_named(setting, words):
    with pytest.raises(InputError, match=words) as caught:
        read_setting(setting)
    assert str(caught.value).startswith("--setting")


@pytest.mark.needs("time")
def test_the_command_line_leaves_only_its_outputs_or_the_log_of_a_failure(tmp_path):
    (folder := tmp_path / "herd").mkdir()
    files = write(folder / "chip.vcf", ON_CHIP), "--panel", write(folder / "panel.vcf", PANEL), "--workers", 1
    done = imputesweep("impute", *files, "--setting", "hmm ne=300", "--out", folder / "new.vcf.gz")
    assert done.returncode == 0, done.stderr
    assert "Imputing with 'hmm ne=300'." in done.stdout and "Expected error: " in done.stdout
    made = ["chip.vcf", "new.samples.csv", "new.vcf.gz", "new.vcf.gz.csi", "panel.vcf"]
    assert sorted(path.name for path in folder.iterdir()) == made

    before, failing = (folder / "new.vcf.gz").read_bytes(), unruly_java(tmp_path, "echo 'ERROR: no'; exit 1")
    done = imputesweep("impute", *files, "--setting", "beagle", "--out", folder / "new.vcf.gz", "--force", env=failing)
    assert (done.returncode, (folder / "new.vcf.gz").read_bytes()) == (1, before)
    assert "ERROR: no" in (folder / ".new.vcf.gz.work/logs/impute.log").read_text()


def test_another_breed_is_told_its_real_error(run, data, tmp_path):
    cattle = import_truth(Source(path=data / "cattle_4breeds/cattle.vcf.gz"), tmp_path / "cattle.zarr").truth.read()
    breeds = pd.read_csv(data / "cattle_4breeds/breeds.csv", index_col="Indiv")["Breed"]
    breed = breeds[cattle.sample_id.tolist()].to_numpy()
    holstein, fleckvieh = (np.flatnonzero(breed == name) for name in ("Holstein", "Fleckvieh"))
    truth = cattle.isel(samples=np.append(holstein[:30], fleckvieh[:30]))
    targets = truth.isel(variants=every(truth, 10))
    run(targets, cattle.isel(samples=np.append(holstein[30:], np.flatnonzero(breed == "Rotbunt"))), fill_all=True)
    found = compare_with_truth(run.out, targets, truth)
    assert is_honest(found, slice(30)) and is_honest(found, slice(30, None))
    assert found.correlation(axis=0) > 0.8
