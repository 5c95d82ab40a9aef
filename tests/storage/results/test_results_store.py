"""Commits and changes of layout, whole and cut short. A result's value reveals which task it belongs to."""

import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from campaigns import as_stored, mosaics, population, write_vcf
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.results import schema
from imputesweep.storage.results.archive import arrange, known_status
from imputesweep.storage.results.commit import commit
from imputesweep.storage.results.layout import Result, Status
from imputesweep.storage.results.reading import open_results
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import read_chromosome, read_truth
from plans import plan_of
from released import unpack_released
from support import ROOT
from toy_stores import assert_exact, finish, layout

ONE_IN = int(os.environ.get("IMPUTESWEEP_TEST_ONE_IN", 100))  # see `cut_short`; 1 tries every change


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return population(tmp_path_factory.mktemp("store") / "t.zarr", mosaics(samples=3, markers=4)).truth


def test_growing_shrinking_and_growing_again_computes_each_task_once(truth, tmp_path):
    store = tmp_path / "results.zarr"
    assert finish(store, layout(truth, [1, 2], 2)) == 4
    assert finish(store, layout(truth, [3, 2, 1], 4)) == 8
    assert not list((tmp_path / "archive").iterdir())

    assert finish(store, layout(truth, [2], 3, name="renamed")) == 0
    assert_exact(store, [2], 3, summed=4, name="renamed")
    assert finish(store, layout(truth, [2], 3, scenario="other genotypes")) == 3
    assert_exact(store, [2], 3)

    assert (known_status(store, layout(truth, [1, 2, 3], 5)) == Status.PENDING).sum() == 3
    assert finish(store, layout(truth, [1, 2, 3], 5)) == 3
    assert_exact(store, [1, 2, 3], 5)
    assert len(list((tmp_path / "archive").iterdir())) == 1  # only the other genotypes' results are still there


def test_open_results_never_show_the_numbers_of_a_later_layout(truth, tmp_path):
    store = tmp_path / "results.zarr"
    finish(store, layout(truth, [2, 3], 1))
    results, sums = open_results(store), open_results(store, population="herd")
    finish(store, layout(truth, [4, 5], 1))
    assert results["error"].values.ravel().tolist() == [200, 300]
    with pytest.raises(InputError, match="replaced since it was opened"):
        sums.load()


def test_a_failure_that_is_to_be_retried_does_not_return_from_the_archive(truth, tmp_path):
    store = tmp_path / "results.zarr"
    finish(store, layout(truth, [1, 2], 2))
    arrange(store, layout(truth, [1], 2))
    commit(store, [Result((0, 0, 1), Status.PENDING)], {})
    assert arrange(store, layout(truth, [1, 2], 2)).ravel().tolist() == [1, 0, 1, 1]


def test_what_a_race_spared_is_pending_only_in_a_changed_campaign(truth, tmp_path):
    store = tmp_path / "results.zarr"
    arrange(store, layout(truth, [2], 1))
    commit(store, [Result((0, 0, 0), Status.NOT_NEEDED)], {})
    assert [known_status(store, layout(truth, [2], n)).ravel().tolist() for n in (1, 2)] == [[3], [0, 0]]


def files_of(store):
    return {str(path.relative_to(store)): path.stat() for path in store.rglob("*") if path.is_file()}


def changed(store, before):
    return {name for name, now in files_of(store).items() if name not in before or before[name].st_ino != now.st_ino}


def test_a_new_comment_changes_one_file(truth, tmp_path):
    finish(store := tmp_path / "results.zarr", layout(truth, [2], 1))
    before = files_of(store)
    assert finish(store, replace(layout(truth, [2], 1), attributes={"campaign": "# new"})) == 0
    assert changed(store, before) == {"zarr.json"}
    assert open_results(store).attrs["campaign"] == "# new"


def test_long_rows_are_cut_and_only_the_chunks_that_change_are_written(truth, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "SUMS_PER_CHUNK", 4)  # two counts of two markers
    arrange(store := tmp_path / "results.zarr", layout(truth, [2, 3], 2))
    first, second = np.array([[1, 2, 0, 0], [0, 1, 0, 0]]), np.array([[0, 0, 0, 7], [0, 0, 0, 3]])
    commit(store, [Result((0, 1, 0), Status.DONE)], {(0, 1): {"marker_sums": first}})
    markers = store / "populations" / "herd" / "marker_sums"
    before = files_of(markers)
    assert set(before) == {"zarr.json", "c.0.1.0.0", "c.0.1.0.1"}  # nothing for the row that has no results
    commit(store, [Result((0, 1, 1), Status.DONE)], {(0, 1): {"marker_sums": second}})
    assert changed(markers, before) == {"c.0.1.0.1"}

    before = files_of(markers)
    arrange(store, layout(truth, [2, 3, 4], 3))
    assert changed(markers, before) == {"zarr.json"}  # a campaign that only grows copies no sums
    arrange(store, layout(truth, [3, 4], 1))
    assert files_of(markers)["c.0.0.0.0"].st_nlink == 1  # and one that shrinks shares none with its archive
    sums = open_results(store, population="herd")["marker_sums"]
    np.testing.assert_array_equal(sums[0], [first + second, 0 * first])


def test_a_task_cannot_be_counted_twice(truth, tmp_path):
    finish(tmp_path / "results.zarr", layout(truth, [2], 1))
    with pytest.raises(RuntimeError, match="twice"):
        commit(tmp_path / "results.zarr", [Result((0, 0, 0), Status.DONE, {"error": 1})], {})


def test_a_store_of_a_newer_release_is_left_alone(truth, tmp_path):
    store = tmp_path / "results.zarr"
    finish(store, layout(truth, [2], 1))
    (store / "zarr.json").write_text((store / "zarr.json").read_text().replace('_version": 2', '_version": 99'))
    for use in (open_results, lambda path: arrange(path, layout(truth, [3], 1))):
        with pytest.raises(InputError, match="newer"):
            use(store)


def cut_short(work, folder, n, how):
    """Do `work` in a fork that dies or meets a full disk at its nth change to `folder`. False if there is none.

    The many changes within a store that is not yet in place, or is being deleted, are alike: few are counted.
    """
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, 9), status
        return status == 9
    changes, alike, status = count(1), count(), 1

    def hook(event, arguments):
        if event in ("os.remove", "os.rmdir"):
            counted = how == "kill" and (arguments[1] >= 0 or Path(arguments[0]).exists())
        else:
            creates = how == "full" and event == "open" and arguments[2] & os.O_CREAT
            counted = (creates or event == "os.rename") and str(folder) in str(arguments[0])
        is_building = counted and any(part in str(arguments[0]) for part in ("results.next/", ".partial/new/"))
        is_deleting = counted and event != "os.rename" and how == "kill" and arguments[1] >= 0  # within `rmtree`
        if is_building or is_deleting:
            counted = next(alike) % ONE_IN == 0
        if counted and next(changes) >= n:
            if how == "kill":
                os._exit(9)
            raise OSError(errno.ENOSPC, "No space left on device")

    try:
        sys.addaudithook(hook)
        work()
        status = 0
    except OSError:
        status = 9
    finally:
        os._exit(status)


def released_layout(start):
    """Put a store of format 1 and its archive in `start`. Returns a layout for all their tasks, and their sums."""
    folder = unpack_released(start.parent / "released")
    for name in ("results.zarr", "archive"):
        (folder / "imputation.out" / name).rename(start / name)
    (folder / "imputation.toml").write_text((folder / "imputation.toml").read_text().replace("[1, 3]", "[1, 3, 5]"))
    wanted = plan_of(folder / "imputation.toml").layout
    return wanted, as_stored(open_results(start / "archive" / "00001.zarr", population="herd"))["marker_sums"]


def at_every_point(job, how, folder, truth_path):
    """Runs in a process of its own, which has no threads that would make forking unsafe."""
    os.fsync = lambda descriptor: None  # slow, and of no consequence unless the machine itself dies
    truth, start, here = read_truth(truth_path), folder / "start", folder / "here"
    start.mkdir()
    if job == "import":
        old, new = (
            Source(path=write_vcf(folder / f"{seed}.vcf", mosaics(seed, 3, 4), separator="|")) for seed in (1, 2)
        )
        import_truth(old, start / "t.zarr")
    elif job == "migration":
        wanted, summed = released_layout(start)
    else:
        finish(start / "results.zarr", layout(truth, [1, 2], 2))
        wanted = layout(truth, [3, 1, 2], 3)
        arrange(start / "results.zarr", wanted)

    def work():
        if job == "migration":
            return arrange(here / "results.zarr", wanted)
        return import_truth(new, here / "t.zarr") if job == "import" else finish(here / "results.zarr", wanted)

    for n in count(1):
        shutil.rmtree(here, ignore_errors=True)
        shutil.copytree(start, here)
        if not cut_short(work, here, n, how):
            return n
        if job == "import":
            if (here / "t.zarr").exists():
                seen = read_chromosome(read_truth(here / "t.zarr"), "1").call_genotype
                assert any((seen == mosaics(seed, 3, 4)).all() for seed in (1, 2))
            assert (read_chromosome(work().truth, "1").call_genotype == mosaics(2, 3, 4)).all()
        elif job == "migration":
            assert (work() != Status.PENDING).all()
            xr.testing.assert_equal(as_stored(open_results(here, population="herd"))["marker_sums"], summed)
        else:
            if job == "lost record" and (here / "results.redo").exists():
                (here / "results.redo").write_bytes(b"")
            assert work() <= (9 if job == "lost record" else 5)  # the first four are lost only with the record
            assert_exact(here / "results.zarr", [3, 1, 2], 3)


@pytest.mark.parametrize(
    ("job", "how"),
    [("commit", "full"), *((job, "kill") for job in ("lost record", "migration", "import"))],
)
@pytest.mark.needs("time")
def test_a_writer_that_is_cut_short_at_any_file_operation_loses_and_doubles_nothing(job, how, truth, tmp_path):
    code = (
        "import sys, pathlib, test_results_store as t;"
        "print(t.at_every_point(*sys.argv[1:3], *map(pathlib.Path, sys.argv[3:])))"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", code, job, how, tmp_path, truth.path],
        env={**os.environ, "PYTHONPATH": f"{ROOT / 'tests'}{os.pathsep}{ROOT / 'tests' / 'storage' / 'results'}"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    # A commit has the redo record, two marks, two sums, a score, the status and the record's removal.
    assert int(done.stdout) > (8 if job in ("commit", "lost record") else 3)


def test_a_value_with_no_variable_is_refused_before_anything_is_written(truth, tmp_path):
    store, wanted = tmp_path / "results.zarr", layout(truth, [2], 2)
    arrange(store, wanted)
    with pytest.raises(RuntimeError, match="no variable 'depth'"):
        commit(store, [Result((0, 0, 0), Status.DONE, {"error": 1, "depth": 3})], {})
    assert finish(store, wanted) == 2
    assert_exact(store, [2], 2)
