"""Repeat genotypings change no study's score, and change the keys of just the populations that have them."""

import numpy as np
import pytest

from campaigns import write_campaign, write_vcf
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs.casts import draw
from imputesweep.experiments.studies.association.real_trait import scan
from imputesweep.experiments.studies.association.scan import MixedModel
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.metadata.phenotypes import PhenotypeFile
from plans import compute, plan_of
from repeated import family, retyped
from support import heard

N, REPEATED = 60, 20
ARRAY = '[[scenarios]]\nmask = "array"\nevery = 5\ntargets = 12\n'
KNN = '[[settings]]\nalgorithm = "knn"\nk = 1\n'


def write_herd(folder, repeated, kind="sibs"):
    """Three families on six chromosomes. The repeats come first, so that they shift the others' columns."""
    folder.mkdir()
    rng = np.random.default_rng(1)
    herd = [np.hstack([family(rng, kind, N // 3, markers=60)[:, 2:] for _ in range(3)]) for _ in range(6)]
    noise = rng.standard_normal(N)
    samples = np.arange(repeated) * 3
    typed = [np.hstack([retyped(rng, own[:, samples]), own]) for own in herd]
    typed[0][0, :repeated] = -1  # so that the first genotyping stands for each, and the masks are paired
    write_vcf(folder / "herd.vcf", *typed, separator="|")
    values = [*noise[samples], *noise]
    (folder / "yield.csv").write_text("line,yield\n" + "".join(f"s{i},{value}\n" for i, value in enumerate(values)))
    return folder


def planned(folder, body, study="imputation"):
    return plan_of(write_campaign(folder, body, f'study = "{study}"'))


def scores(plan, score, replicates=6):
    outcome = compute(plan, [(0, 0, replicate) for replicate in range(replicates)])
    assert not outcome.faults
    return np.array([result.values[score] for result in outcome.done])


@pytest.fixture(scope="module")
def herds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("herds")
    return write_herd(folder / "plain", 0), write_herd(folder / "repeated", REPEATED)


@pytest.mark.parametrize(
    ("study", "scenario", "algorithm", "score"),
    [
        ("imputation", 'mask = "random"\nrate = 0.1', '"knn"\nk = 1', "genotype_error"),
        ("imputation", 'mask = "array"\nevery = 5\ntargets = 12', '"knn"\nk = 1', "genotype_error"),
        ("phasing", 'mask = "windows"\nmarkers = 8', '"em"', "similarity_index"),
        ("prediction", 'mask = "folds"\nfolds = 3\ntrait = "yield"', '"gblup"', "predictive_ability"),
        ("association", 'mask = "qtl"\nloci = 2', '"mixed_model"', "inflation"),
    ],
)
def test_a_third_of_the_samples_repeated_moves_no_score(herds, study, scenario, algorithm, score):
    body = f'phenotypes = "yield.csv"\n[[scenarios]]\n{scenario}\n[[settings]]\nalgorithm = {algorithm}\n'
    plain, repeated = (scores(planned(folder, body, study), score) for folder in herds)
    # The masks are paired, so the scores agree far more closely than their interval asks.
    assert abs(repeated.mean() - plain.mean()) < plain.std(ddof=1) / np.sqrt(len(plain))


def test_the_user_can_keep_them_apart_which_brings_back_the_leak_and_changes_the_key(herds, caplog):
    judged, kept = (planned(herds[1], option + ARRAY + KNN) for option in ("", 'repeats = "keep"\n'))
    assert 'kept apart, as repeats = "keep" asks' in caplog.text
    assert scores(kept, "genotype_error").mean() < 0.7 * scores(judged, "genotype_error").mean()
    qtl = '[[scenarios]]\nmask = "qtl"\nthreshold = 0.01\n[[settings]]\nalgorithm = "mixed_model"\n'
    for folder, n_keys in zip(herds, (1, 2), strict=True):
        plans = [planned(folder, f'repeats = "{rule}"\n{qtl}', "association") for rule in ("auto", "keep", "merge")]
        assert len({plan.scenarios[0].key for plan in plans}) == n_keys


def test_the_decision_is_told_once_at_import_and_again_from_the_kept_store(tmp_path):
    folder = write_herd(tmp_path / "herd", REPEATED)
    for start in ("warning: 20 samples", "herd: 20 samples"):
        with heard() as said:
            planned(folder, ARRAY + KNN)
        (line,) = (line for line in said if "taken for repeats" in line)
        assert line.startswith(start)


def test_an_individual_has_the_group_that_only_its_repeat_was_given(tmp_path):
    folder = write_herd(tmp_path / "herd", REPEATED)
    (folder / "breeds.csv").write_text("id,breed\n" + "".join(f"s{i},Angler\n" for i in range(REPEATED)))
    groups = 'groups = "breed"\ntarget_group = "Angler"\n'
    (scenario,) = planned(folder, f'sample_info = "breeds.csv"\n{ARRAY}{groups}{KNN}').scenarios
    truth = scenario.population.truth
    (cast,) = draw(truth, Seeds(1, 0), scenario.design.split)
    assert set(cast.targets) < set(truth.individual[:REPEATED])


def test_no_line_goes_into_pseudo_s0_individuals_twice(tmp_path):
    folder = write_herd(tmp_path / "herd", REPEATED, kind="dh")
    truth = planned(folder, f"pseudo_s0 = true\n{ARRAY}{KNN}").scenarios[0].population.truth
    columns = [int(line[1:]) for pair in truth.samples for line in pair.split(" x ")]
    assert sorted(3 * column if column < REPEATED else column - REPEATED for column in columns) == list(range(N))


def test_a_simulated_population_takes_no_such_option(tmp_path):
    (tmp_path / "c.toml").write_text(f'[populations.p]\nsimulate = "livestock"\nrepeats = "merge"\n{ARRAY}{KNN}')
    with pytest.raises(InputError, match="simulated population"):
        plan_of(tmp_path / "c.toml")


def test_records_under_a_repeats_name_count_for_the_individual(tmp_path):
    folder = write_herd(tmp_path / "herd", REPEATED)
    first, second = REPEATED, REPEATED + 3  # the samples that s0 and s1 repeat
    others = [f"s{i},{i},{'MF'[i % 2]}" for i in range(REPEATED + 1, REPEATED + N)]
    body = 'phenotypes = "yield.csv"\n[[scenarios]]\nmask = "folds"\ntrait = "yield"\ncovariates = "sex"\n'

    def design(*rows):
        (folder / "yield.csv").write_text("\n".join(["line,yield,sex", *rows, *others]))
        return planned(folder, body + '[[settings]]\nalgorithm = "gblup"\n', "prediction").scenarios[0].design

    assert design("s0,5,M", "s1,7,") == design(f"s{first},5,M", f"s{second},7,")
    with pytest.raises(InputError, match=f"'s1' and 's{second}' have the calls of one individual"):
        design("s1,7,M")


def test_a_scan_counts_a_repeated_line_once(herds):
    def scanned(folder, rule="auto"):
        file = PhenotypeFile(phenotypes=folder / "yield.csv")
        with heard() as said:
            scan(Source(path=folder / "herd.vcf"), file, "yield", [], MixedModel(), rule)
        return "\n".join(said)

    assert "20 of them stand under both names" in scanned(herds[1]) and "on 60 lines" in scanned(herds[1])
    assert "as --repeats keep asks" in scanned(herds[1], "keep") and "on 80 lines" in scanned(herds[1], "keep")
