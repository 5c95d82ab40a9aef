"""Panels, chips, maps and genotyping errors."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from campaigns import mosaics, population
from imputesweep.experiments.contract.mask import Others
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs import casts
from imputesweep.experiments.studies.imputation import masks
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.errors import InputError
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.truths.writer import write_truth

BREEDS = np.repeat(["a", "b", "c", "NA"], [10, 10, 9, 1])


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    """Two chromosomes. The breeds a and b have the same founders, and c has others."""
    folder = tmp_path_factory.mktemp("designs")
    genotypes = [np.hstack([mosaics(i, 20, missing=0.02), mosaics(i + 2, 10)]) for i in (1, 2)]
    plain = population(folder / "plain.zarr", *genotypes)
    born = [f"20{i:02}-03-01" for i in range(29)]
    info = {"breed": BREEDS.tolist(), "born": [*born, ""], "year": [*map(str, range(29)), "spring"]}
    info |= {"farm": ["North"] * 29 + ["north"], "died": [""] * 30}
    truth = write_truth(folder / "t.zarr", plain.read(), origin="test", sample_info=info)
    return Population(truth, plain.chromosomes)


def variants(herd, mask="array", errors=lambda design: None, rivals=(), **values):
    mask = IMPUTATION.masks[mask]
    found = mask.expand(herd, mask.parameters(**values), Others(4, rivals, errors))
    return [(one.parameters, one.design, one.notes) for one in found]


def sides(herd, design, replicate=0):
    (cast,) = casts.draw(herd.truth, Seeds(1, replicate), design.split)
    targets, panel = cast.targets, cast.panel
    assert not set(targets) & set(panel)
    return targets, "".join(sorted(set(BREEDS[panel])))


def hidden(herd, mask="array", **values):
    return [list(IMPUTATION.masks[mask].hide(herd, Seeds(1, 0), v[1])) for v in variants(herd, mask, **values)]


def test_the_papers_panels_hold_their_groups_and_share_their_targets(herd):
    expected = {"A": ["a"], "B": ["b", "c"], "C": ["bc"], "D": ["b"], "a + b": ["ab", "ac"], "A+C": ["abc"]}
    drawn = set()
    for panel, breeds in (expected | {"A+D": ["ab"], None: ["NAabc"]}).items():
        found = [sides(herd, v[1]) for v in variants(herd, every=3, groups="Breed", target_group="a", panel=panel)]
        assert [members for _, members in found] == breeds
        drawn |= {tuple(targets) for targets, _ in found}
    assert [BREEDS[list(targets)].tolist() for targets in drawn] == [["a", "a"]]


def test_the_other_group_is_passed_over_by_panels_without_b(herd):
    values = {"every": 3, "groups": "breed", "target_group": "a", "other_group": "c"}
    assert [variants(herd, panel=panel, **values)[0][0].other_group for panel in ("A", "A+B")] == [None, "c"]


def test_each_group_is_left_out_in_turn_and_one_too_small_is_told(herd):
    found = [sides(herd, v[1]) for v in variants(herd, every=3, groups="breed", panel="C", targets="all")]
    assert [("".join(BREEDS[t]), p) for t, p in found] == [("a" * 10, "bc"), ("b" * 10, "ac"), ("c" * 9, "ab")]
    found = variants(herd, every=3, groups="breed", panel="A", targets=9)
    assert len(found) == 2 and "1 scenario left out, the first because targets = 9 leaves no" in found[0][2][-1]
    merged = variants(herd, every=3, groups="breed", subpopulations=2)
    assert [mask.target_group for mask, _, _ in merged] == ["a+b", "c"]


def test_a_small_panel_has_its_share_of_the_targets_group(herd):
    ((_, design, _),) = variants(herd, every=3, groups="breed", target_group="a", targets=5, panel_size=5)
    panels = [next(casts.draw(herd.truth, Seeds(1, r), design.split)).panel for r in range(200)]
    assert np.mean(BREEDS[np.array(panels)] == "a") == pytest.approx(5 / 25, abs=0.04)


def test_panel_e_is_scored_on_other_replicates_than_chose_it(herd):
    values = {"every": 3, "groups": "breed", "target_group": "a", "panel": "A+E"}
    assert [mask.panel for mask, _, _ in variants(herd, **values)] == ["A", "A+B", "A+B"]
    # b helps in even replicates alone, c in odd ones. The second setting is worse, so it has no say.
    errors = {"a": [[5, 5, 5, 5], [9] * 4], "ab": [[4, 6, 4, 6], [0] * 4], "ac": [[6, 4, 6, np.nan], [0] * 4]}
    mask, design, _ = variants(herd, errors=lambda d: np.array(errors[sides(herd, d)[1]], float), **values)[-1]
    assert mask.panel == "A+E"
    assert [sides(herd, design, replicate)[1] for replicate in range(4)] == ["ac", "ab", "ac", "ab"]


def test_the_youngest_are_the_targets(herd):
    assert sides(herd, variants(herd, every=3, youngest="born", targets=3)[0][1])[0].tolist() == [26, 27, 28]
    within = variants(herd, every=3, youngest="born", targets=2, groups="breed")
    assert [sides(herd, design)[0].tolist() for _, design, _ in within] == [[8, 9], [18, 19], [27, 28]]


def test_a_chip_takes_one_marker_of_each_window(herd):
    even, frequent = (hidden(herd, chip_size=24, pick=pick)[0] for pick in ("even", "maf"))
    for (by_place, _), (by_maf, answer) in zip(even, frequent, strict=True):
        assert np.flatnonzero(by_place.typed).tolist() == list(range(2, 60, 5))
        maf = np.minimum(answer.frequency, 1 - answer.frequency)
        np.testing.assert_allclose(maf[by_maf.typed], maf.reshape(12, 5).max(axis=1))


def test_chips_can_be_scored_on_the_same_markers_and_still_show_only_their_own(herd):
    rivals = [masks.ArrayMask(every=n, same_markers=n < 5) for n in (2, 3, 5)]
    for every in (2, 3):
        observed, answer = hidden(herd, every=every, same_markers=True, rivals=rivals)[0][0]
        assert np.flatnonzero(answer.hidden.any(axis=1)).tolist() == [i for i in range(60) if i % 2 and i % 3]
        assert np.flatnonzero((observed.calls >= 0).any(axis=1)).tolist() == list(range(0, 60, every))


def test_a_chromosome_that_one_chip_lacks_is_scored_for_none(herd, tmp_path):
    (tmp_path / "chip.txt").write_text("m1_0\nm1_30\nm2_0\n")
    chips = [{"every": 3}, {"markers": tmp_path / "chip.txt"}]
    rivals = [masks.ArrayMask(same_markers=True, **chip) for chip in chips]
    counts = [[a.hidden.sum() for _, a in hidden(herd, same_markers=True, rivals=rivals, **chip)[0]] for chip in chips]
    assert sum(counts[0]) == sum(counts[1]) > 0


def test_an_assembly_of_the_chips_markers_alone_is_refused(herd, tmp_path):
    (tmp_path / "b.txt").write_text("".join(f"m1_{i} 1 {99 - i}000\n" for i in range(0, 60, 3)))
    with pytest.raises(InputError, match="places only the chip's markers"):
        variants(herd, every=3, assembly=tmp_path / "b.txt")


@pytest.mark.parametrize(("mask", "values"), [("array", {"every": 2, "targets": 15}), ("random", {})])
def test_genotyping_errors_touch_what_is_seen_and_not_the_answer(herd, mask, values):
    (clean, truth), (noisy, answer) = (hidden(herd, mask, genotyping_error=e, **values)[0][0] for e in (0, 0.3))
    assert (truth.calls == answer.calls).all() and (truth.hidden == answer.hidden).all()
    pairs = [(clean.calls, noisy.calls)]
    if mask == "array":
        pairs.append((allele_counts(clean.panel), allele_counts(noisy.panel)))
    for before, after in pairs:
        assert ((before < 0) == (after < 0)).all() and np.abs(before - after).max() == 1
        assert np.mean((before != after)[before >= 0]) == pytest.approx(0.3, abs=0.06)
        assert set(after[before == 1]) == {0, 1, 2}


def test_errors_leave_inbred_lines_homozygous(tmp_path):
    lines = population(tmp_path / "t.zarr", mosaics(inbred=True))
    ((observed, answer),) = hidden(lines, "random", genotyping_error=0.3)[0]
    assert set((observed.calls - answer.calls)[~answer.hidden]) == {-2, 0, 2}


def test_a_random_mask_hides_the_same_calls_in_copies(tmp_path):
    twins = population(tmp_path / "t.zarr", np.tile(mosaics(samples=10), (1, 2, 1)))
    ((observed, _),) = hidden(twins, "random", rate=0.3)[0]
    assert (observed.calls[:, :10] == observed.calls[:, 10:]).all() and (observed.calls < 0).any()


def test_other_centimorgans(herd, tmp_path):
    (tmp_path / "g.map").write_text("1 . 0 0\n1 . 12 6000000\n2 . 0 0\n2 . 24 6000000\n")
    for values, rates in [({"cm_per_mb": 3}, (3, 3)), ({"genetic_map": tmp_path / "g.map"}, (2, 4))]:
        for (observed, _), rate in zip(hidden(herd, every=3, **values)[0], rates, strict=True):
            np.testing.assert_allclose(observed.cm, rate * np.arange(1, 61) / 10)


@pytest.mark.parametrize(("mask", "values"), [("array", {"every": 3}), ("random", {"rate": 0.2})])
def test_assemblies_are_compared_on_shared_markers_and_the_same_hidden_calls(herd, mask, values, tmp_path):
    places = {row: ("chrA" if row < 60 else "chrB", 1000 * (120 - row)) for row in range(5, 120)}  # reversed
    places |= {row: ("chrB", 30_000 + row) for row in range(10, 20)} | {21: ("scaffold", 5), 22: ("0", 0)}
    lines = [f"m{1 + row // 60}_{row % 60},{chromosome},{at}" for row, (chromosome, at) in places.items()]
    (tmp_path / "b.csv").write_text("\n".join(["SNP,Chr,Pos", *lines, "m1_23,chrB,7"]))
    shared = [row for row in range(5, 120) if row not in (21, 22, 23)]
    whole = hidden(herd, mask, **values)[0]
    own, other = hidden(herd, mask, assembly=tmp_path / "b.csv", **values)
    assert np.concatenate([answer.markers for _, answer in own]).tolist() == shared
    assert np.concatenate([answer.markers for _, answer in other]).tolist() == sorted(shared, key=places.get)
    for observed, answer in other:
        assert observed.position.tolist() == [places[row][1] for row in answer.markers]
    for part in own + other:
        np.testing.assert_allclose(part[0].cm, part[0].position / 1e6)
        for side, record in enumerate(part):
            for name, array in vars(record).items():
                if isinstance(array, np.ndarray) and name not in ("position", "cm", "markers", "targets"):
                    before = np.concatenate([getattr(one[side], name) for one in whole])
                    np.testing.assert_array_equal(array, before[part[1].markers], name)


def test_only_the_chromosomes_in_use_are_reassembled(herd, tmp_path):
    (tmp_path / "b.txt").write_text("".join(f"m{c}_{i} 7 {99 - i}000\n" for c in (1, 2) for i in range(60)))
    ((_, answer),) = hidden(replace(herd, chromosomes=("2",)), every=3, assembly=tmp_path / "b.txt")[1]
    assert answer.markers.tolist() == list(range(119, 59, -1))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"panel": "A"}, "`panel` needs a column"),
        ({"groups": "bread"}, "did you mean 'breed'"),
        ({"groups": "breed", "target_group": 7}, "no group '7'; choose from a, b, c"),
        ({"groups": "breed", "targets": 11}, "more than the 10 samples of the group 'a'"),
        ({"groups": "breed", "subpopulations": 4}, "'breed' has 3 groups"),
        ({"groups": "breed", "subpopulations": 2, "panel": "D"}, "no group qualifies for panel D"),
        ({"youngest": "year"}, "'s29' has 'spring' in the column 'year'"),
        ({"youngest": "died"}, "no sample has a value in the column 'died'"),
        ({"groups": "farm"}, "both 'North' and, for 's29', 'north'"),
        ({"groups": "breed", "panel": "A+E", "youngest": "born"}, "chosen on other targets"),
        ({"groups": "breed", "panel": "A+E", "panel_size": 28, "targets": 2}, "need more than the 29 samples"),
        ({"every": None, "chip_size": 120}, "leaves nothing to impute"),
        ({"positions": "own"}, "needs another assembly"),
    ],
)
def test_what_cannot_be_done_is_refused(herd, values, words):
    with pytest.raises((InputError, ValidationError), match=words):
        variants(herd, **{"every": 3, **values})
