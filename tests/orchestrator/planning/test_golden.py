"""Keys and numbers that stored results rest on.

If a score changes and its keys do not, users' old results would mix with new ones: raise the revision of the study or
the algorithm. Then rewrite the table with `PYTHONPATH=tests python -P tests/orchestrator/planning/test_golden.py`.
"""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from campaigns import mosaics, unruly_java, write_campaign, write_vcf
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.mask import keyed_when_set
from imputesweep.experiments.studies import STUDIES
from imputesweep.orchestrator.planning.keys import design_values, setting_key, task_key
from plans import compute, plan_of

TABLE = Path(__file__).with_name("golden.json")

# For each study: the rest of the population's table, a score that any change would move, and a quick algorithm.
STUDY_CASES = {
    "imputation": ('sample_info = "lines.csv"', "correlation", "knn"),
    "phasing": ("", "similarity_index", "pl_em"),
    "prediction": ('phenotypes = "yield.csv"', "predictive_ability", "gblup"),
    "association": ("", "inflation", "mixed_model"),
}
FOLDS = 'mask = "folds"\nfolds = 3\ntrait = "yield"'
# Every algorithm runs on the scenario that is named for its study, and the quick one runs on the others.
SCENARIOS = {
    "imputation": 'mask = "random"\nrate = 0.2',
    "imputation with errors and a map": 'mask = "random"\nrate = 0.2\ngenotyping_error = 0.02\ncm_per_mb = 3',
    "imputation from a chip": 'mask = "array"\nevery = 4\ntargets = 9',
    "imputation from a picked chip": 'mask = "array"\nchip_size = 12\npick = "maf"\npanel_size = 20',
    "imputation of a group": 'mask = "array"\nevery = 4\ngroups = "breed"\ntarget_group = "b0"\npanel = "A+C"',
    "imputation of the youngest": 'mask = "array"\nevery = 4\ntargets = 9\nyoungest = "born"',
    "imputation of new groups": 'mask = "array"\nevery = 4\ntargets = 9\nleave_out = "breed"',
    "imputation beside a middle chip": 'mask = "array"\nevery = 6\nmiddle_every = 2\nmiddle_size = 20',
    "imputation of mixed chips": 'mask = "array"\nchip = 10',
    "imputation of gaps on mixed chips": 'mask = "gaps"',
    "imputation from reads": 'mask = "reads"\ndepth = 1\ntargets = 9',
    "phasing": 'mask = "windows"\nmarkers = 14',
    "phasing of chromosomes": 'mask = "phase"\nindividuals = 30\nmissing = 0.05',
    "phasing of blocks": 'mask = "blocks"\nmax_kb = 2000\nshort_spans = false\ndraw = "haplotypes"',
    "prediction": FOLDS,
    "prediction from a chip": f"{FOLDS}\nevery = 4\nrate = 0.1",
    "prediction of shuffled lines": f"{FOLDS}\nshuffle = true",
    "association": 'mask = "qtl"\nloci = 2',
    "association from a chip": 'mask = "qtl"\nloci = 2\nevery = 4\nunbalanced = 0.3',
}


def computed(case, folder):
    """The key and the score of one task of each algorithm. An external program's depend on its build."""
    study = case.split()[0]
    population, score, quick = STUDY_CASES[study]
    genotype = mosaics(samples=45, inbred=study != "phasing")
    if "mixed chips" in case:
        genotype[mosaics(2, samples=45, missing=0.04) < 0] = -1
        genotype[1::2, 25:] = genotype[2::6, 35:] = genotype[4::6, 35:] = -1
    write_vcf(folder / "herd.vcf", genotype, separator="|")
    values = genotype[::7].sum(axis=(0, 2)) + mosaics(1, samples=45)[0, :, 0]
    (folder / "yield.csv").write_text("line,yield\n" + "".join(f"s{i},{value}\n" for i, value in enumerate(values)))
    (folder / "lines.csv").write_text("id,breed,born\n" + "".join(f"s{i},b{i % 3},{2000 + i}\n" for i in range(45)))
    names = [name for name, algorithm in STUDIES[study].algorithms.items() if not algorithm.program]
    # Among outbred samples hmm draws in single precision, so another processor may take another path.
    names = [name for name in names if (study, name) != ("phasing", "hmm")] if case == study else [quick]
    settings = "".join(f'[[settings]]\nalgorithm = "{name}"\n' for name in names)
    body = f"{population}\n[[scenarios]]\n{SCENARIOS[case]}\n{settings}"
    plan = plan_of(write_campaign(folder, body, f'study = "{study}"'))
    outcome = compute(plan, [(0, k, 0) for k in range(len(names))])
    assert not outcome.faults
    return {
        name: [task_key(plan.scenarios[0].key, plan.settings[k].key, 0), round(outcome.done[k].values[score], 5)]
        for k, name in enumerate(names)
    }


@pytest.mark.parametrize("case", SCENARIOS)
def test_keys_and_results_are_those_of_their_revision(case, tmp_path):
    golden = json.loads(TABLE.read_text())[case]
    expected = {name: [key, pytest.approx(score, abs=2e-4)] for name, (key, score) in golden.items()}
    assert computed(case, tmp_path) == expected


def test_every_mask_is_pinned():
    pinned = {(case.split()[0], scenario.split('"')[1]) for case, scenario in SCENARIOS.items()}
    assert pinned == {(name, mask) for name, study in STUDIES.items() for mask in study.masks}


@pytest.mark.parametrize(
    ("study", "key"), [("imputation", "3dbfc7cbf723e7af26b98a3e"), ("phasing", "15bab3f6ff8fbc2d3387e66c")]
)
def test_a_programs_key_is_that_of_its_revision(study, key, tmp_path, monkeypatch):
    for name, value in unruly_java(tmp_path, "true").items():
        monkeypatch.setenv(name, value)
    beagle = STUDIES[study].algorithms["beagle"]
    assert setting_key(Method("beagle", beagle, beagle.parameters(ne=1000))) == key


def test_a_new_field_of_a_design_changes_no_key_until_it_is_set():
    @dataclass(frozen=True)
    class Design:
        rate: float
        depth: int = keyed_when_set(0)

    assert design_values(Design(0.1)) == {"rate": 0.1}
    assert design_values(Design(0.1, depth=2)) == {"rate": 0.1, "depth": 2}


if __name__ == "__main__":
    table = {}
    for case in SCENARIOS:
        with tempfile.TemporaryDirectory() as scratch:
            table[case] = computed(case, Path(scratch))
    TABLE.write_text(json.dumps(table, indent=1) + "\n")
