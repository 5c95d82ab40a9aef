"""A deleted chunk or a flipped bit gives the right numbers or a clear error, and a run heals the store."""

import shutil
from functools import cache

import pytest
import xarray as xr

from campaigns import ARRAY, RANDOM, TIMES, mosaics, population, write_campaign
from imputesweep import run
from imputesweep.storage.errors import DamageError
from imputesweep.storage.results import commit as committing
from imputesweep.storage.results import schema
from imputesweep.storage.results.archive import arrange, known_status
from imputesweep.storage.results.commit import commit
from imputesweep.storage.results.layout import Cell, Result, Status
from imputesweep.storage.results.reading import lazy_results, open_results
from imputesweep.storage.results.salvage import OldStore
from plans import plan_of, run_here
from toy_stores import assert_exact, finish, layout


def delete(path):
    path.unlink()


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


@cache
def contents_of_whole(whole):
    return contents(whole)


def contents(store):
    return open_results(store).drop_vars(TIMES), open_results(store, population="herd").load()


def assert_same(store, whole):
    for healed, expected in zip(contents(store), contents_of_whole(whole), strict=True):
        xr.testing.assert_identical(healed, expected)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A plan, and a copy of its finished store. One of its eight tasks has failed."""
    folder = tmp_path_factory.mktemp("finished")
    plan = plan_of(write_campaign(folder, RANDOM + ARRAY + '[[settings]]\nalgorithm = "major"\n', "replicates = 4"))
    arrange(plan.campaign.store, plan.layout)
    commit(plan.campaign.store, [Result(Cell(0, 0, 3), Status.FAILED, message="broke", log="logs/x")], {})
    assert run_here(plan) == 7
    return plan, shutil.copytree(plan.campaign.store, folder / "whole.zarr")


@pytest.fixture
def store(finished):
    plan, whole = finished
    shutil.rmtree(plan.campaign.folder / "archive", ignore_errors=True)
    shutil.rmtree(plan.campaign.store)
    return shutil.copytree(whole, plan.campaign.store)


@pytest.mark.needs("time")
def test_a_damaged_chunk_of_any_array_is_an_error_for_its_reader(store):
    root, sums = lazy_results(store), open_results(store, population="herd")

    def read(folder):
        opened = root if folder.parent == store else sums
        if folder.name in opened.data_vars and folder.name != "status":
            return opened[folder.name].variable.compute()
        if opened is sums and folder.name in sums.coords:
            return open_results(store, population="herd")[folder.name].variable.compute()
        return open_results(store, population=None if opened is root else "herd")  # the others are read on opening

    chunks = sorted(store.rglob("c.*"))
    assert len(chunks) == len(list(store.rglob("zarr.json"))) - 4  # one of every array; the other four are groups
    for chunk in chunks:
        if chunk.parent.parent.name == "book-keeping" and chunk.parent.name != "summed_replicates":
            continue  # spare copies, which no reader needs
        whole = chunk.read_bytes()
        for harm in (flip, delete):
            harm(chunk)
            with pytest.raises(DamageError, match=rf"results.zarr: is damaged: .*{chunk.parent.name} is .*sweep run"):
                read(chunk.parent)
        chunk.write_bytes(whole)


@pytest.mark.parametrize("harm", [flip, delete])
def test_a_run_notices_the_damage_of_every_file(store, harm):
    assert OldStore(store).is_whole()
    # All at once, but for the files that tell which others there should be.
    guides = [store / "zarr.json", store / "population/c.0", store / "book-keeping/summed_replicates/c.0.0"]
    others = [path for path in store.rglob("*") if path.is_file() and path not in guides]
    for paths in (others, guides[1:], guides[:1]):
        for path in paths:
            harm(path)
        old = OldStore(store)
        assert not old.is_whole()
        assert old.damage >= {str(path.relative_to(store)) for path in paths}


HEALINGS = [  # the harm, the files that it hits, and the tasks that are computed again
    (flip, ["*/c.0", "populations/herd/*/c.0"], 0),  # every coordinate
    (delete, ["zarr.json", "book-keeping/*/c.0"], 0),
    (delete, ["status/c.*"], 8),
    (flip, ["*_error/c.*"], 7),
    (flip, ["message/c.*", "log/zarr.json"], 1),
    (delete, ["populations/herd/marker_sums/c.*"], 7),
    (flip, ["book-keeping/summed_replicates/c.*"], 7),
]


@pytest.mark.parametrize(("harm", "patterns", "lost"), HEALINGS)
def test_a_run_heals_the_store(finished, store, harm, patterns, lost, caplog):
    plan, whole = finished
    for pattern in patterns:
        for path in store.glob(pattern):
            harm(path)
    status = arrange(store, plan.layout)
    assert "results.zarr: is damaged at" in caplog.text
    assert (status == Status.PENDING).sum() == lost
    if status[0, 0, 3] == Status.PENDING:  # let it fail as before
        commit(store, [Result(Cell(0, 0, 3), Status.FAILED, message="broke", log="logs/x")], {})
    run_here(plan)
    assert_same(store, whole)
    assert not list((store.parent / "archive").iterdir())


def test_the_driver_computes_lost_scores_again_without_adding_their_counts(finished, store):
    plan, whole = finished
    delete(store / "allele_error" / "c.0.0.0")
    run(plan.campaign, workers=1)
    assert_same(store, whole)


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return population(tmp_path_factory.mktemp("store") / "t.zarr", mosaics(samples=3, markers=4)).truth


def test_only_the_tasks_of_a_damaged_chunk_are_computed_again(truth, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "TASKS_PER_CHUNK", 2)  # one replicate of both settings
    monkeypatch.setattr(schema, "SUMS_PER_CHUNK", 4)  # two markers of one setting
    finish(store := tmp_path / "results.zarr", wanted := layout(truth, [2, 3], 3))
    flip(store / "error" / "c.0.0.1")
    delete(store / "populations/herd/marker_sums/c.0.1.0.1")
    assert known_status(store, wanted).tolist() == [[[1, 0, 1], [0, 0, 0]]]
    assert finish(store, wanted) == 4
    assert_exact(store, [2, 3], 3)


def test_half_written_sums_are_not_kept_for_sharing_a_chunk_with_sound_ones(truth, tmp_path, monkeypatch):
    store, wanted = tmp_path / "results.zarr", layout(truth, [2, 3], 2)
    finish(store, layout(truth, [2], 2))
    write_chunks = committing.write_chunks

    def only_the_marks_and_the_sums(store, chunks):
        last = max(number for number, (key, _) in enumerate(chunks) if key.startswith("populations/"))
        write_chunks(store, chunks[: last + 1])

    with monkeypatch.context() as patch:
        patch.setattr(committing, "write_chunks", only_the_marks_and_the_sums)
        finish(store, wanted)  # this deletes the redo record too
    assert finish(store, wanted) == 2
    assert_exact(store, [2, 3], 2)


def test_sums_keep_archived_replicates_whichever_store_is_damaged(truth, tmp_path, caplog):
    store, archived = tmp_path / "results.zarr", tmp_path / "archive" / "00001.zarr"
    finish(store, layout(truth, [2], 4))
    finish(store, layout(truth, [2], 2))
    flip(store / "populations/herd/sample_sums/c.0.0.0.0")
    delete(store / "status" / "c.0.0.0")
    assert finish(store, layout(truth, [2], 2)) == 0  # the archive has it all
    assert_exact(store, [2], 2, summed=4)

    flip(archived / "error" / "c.0.0.0")
    assert finish(store, layout(truth, [2], 3)) == 1
    assert "00001.zarr: is damaged at 'error/c.0.0.0'" in caplog.text
    assert_exact(store, [2], 3, summed=4)

    shutil.rmtree(archived)
    assert finish(store, layout(truth, [2], 5)) == 2
    assert_exact(store, [2], 5)
