"""Commits and changes of layout, whole and cut short. A result's value reveals which task it belongs to."""

import errno
import os
import shutil
import subprocess
import sys
import warnings
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from campaigns import mosaics, population, write_vcf
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.results.archive import arrange, known_status
from imputesweep.storage.results.commit import commit
from imputesweep.storage.results.layout import Entry, Layout, Result, Status, Variable, add_sums
from imputesweep.storage.results.reading import open_results
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.truth import read_chromosome, read_truth
from support import ROOT


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return population(tmp_path_factory.mktemp("store") / "t.zarr", mosaics(samples=3, markers=4)).truth


def layout(truth, ks, replicates, scenario="a", name="herd"):
    return Layout(
        scenarios=[Entry(scenario, scenario, {"population": name})],
        settings=[Entry(f"key{k}", f"k={k}", {"k": k}) for k in ks],
        replicates=replicates,
        variables={"error": Variable("error", "1")},
        descriptions={"population": "population", "k": "k"},
        truths={name: truth},
        counts=["hidden", "wrong"],
        attributes={},
    )


def finish(store, wanted):
    """What a driver does: arrange the store, and commit every pending task. Returns how many there were."""
    results, sums = [], {}
    for s, k, r in np.argwhere(arrange(store, wanted) == Status.PENDING).tolist():
        value = 100 * wanted.settings[k].values["k"] + r
        if value == 101:
            results.append(Result((s, k, r), Status.FAILED, message="broke: é", log="logs/x"))
        else:
            results.append(Result((s, k, r), Status.DONE, {"error": value}))
            add_sums(sums, (s, k), {"marker_sums": np.full((2, 4), value), "sample_sums": np.full((2, 3), 1)})
    if results:
        commit(store, results, sums)
    return len(results)


def assert_exact(store, ks, replicates, summed=None, name="herd"):
    def values(n):
        return np.array([[np.nan if (k, r) == (1, 1) else 100 * k + r for r in range(n)] for k in ks])

    with warnings.catch_warnings(action="error"):
        root, sums = (xr.open_zarr(store, group=group, chunks=None) for group in (None, f"populations/{name}"))
    np.testing.assert_array_equal(root["error"][0], values(replicates))
    np.testing.assert_array_equal(root["status"][0], np.where(np.isnan(values(replicates)), 2, 1))
    np.testing.assert_array_equal(root["message"][0].values, np.where(np.isnan(values(replicates)), "broke: é", ""))
    assert (np.nansum(values(summed or replicates), axis=1) == sums["marker_sums"][0].values.T).all()
    assert (np.isfinite(values(summed or replicates)).sum(axis=1) == sums["sample_sums"][0].values.T).all()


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


def test_a_damaged_store_is_named_and_left_alone(truth, tmp_path):
    finish(store := tmp_path / "results.zarr", layout(truth, [2], 1))
    (store / "zarr.json").unlink()
    with pytest.raises(InputError, match=r"results\.zarr: damaged"):
        arrange(store, layout(truth, [2], 1))
    assert (store / "error").exists()


def test_a_task_cannot_be_counted_twice(truth, tmp_path):
    finish(tmp_path / "results.zarr", layout(truth, [2], 1))
    with pytest.raises(RuntimeError, match="twice"):
        commit(tmp_path / "results.zarr", [Result((0, 0, 0), Status.DONE, {"error": 1})], {})


def test_a_store_of_a_newer_release_is_left_alone(truth, tmp_path):
    store = tmp_path / "results.zarr"
    finish(store, layout(truth, [2], 1))
    (store / "zarr.json").write_text((store / "zarr.json").read_text().replace('_version": 1', '_version": 99'))
    for use in (open_results, lambda path: arrange(path, layout(truth, [3], 1))):
        with pytest.raises(InputError, match="newer"):
            use(store)


def cut_short(work, folder, n, how):
    """Do `work` in a fork that dies or meets a full disk at its nth change to `folder`. False if there is none."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, 9), status
        return status == 9
    changes, status = count(1), 1

    def hook(event, arguments):
        if event in ("os.remove", "os.rmdir"):
            counted = how == "kill" and (arguments[1] >= 0 or Path(arguments[0]).exists())
        else:
            creates = how == "full" and event == "open" and arguments[2] & os.O_CREAT
            counted = (creates or event == "os.rename") and str(folder) in str(arguments[0])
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
    else:
        finish(start / "results.zarr", layout(truth, [1, 2], 2))
        wanted = layout(truth, [3, 1, 2], 3)
        if job == "commit":
            arrange(start / "results.zarr", wanted)

    def work():
        return import_truth(new, here / "t.zarr") if job == "import" else finish(here / "results.zarr", wanted)

    for n in count(1):
        shutil.rmtree(here, ignore_errors=True)
        shutil.copytree(start, here)
        if not cut_short(work, here, n, how):
            return n
        if job == "import":
            if (here / "t.zarr").exists():
                seen = read_chromosome(read_truth(here / "t.zarr"), "1").genotype
                assert any((seen == mosaics(seed, 3, 4)).all() for seed in (1, 2))
            assert (read_chromosome(work().truth, "1").genotype == mosaics(2, 3, 4)).all()
        else:
            assert work() <= 5  # the first four are never lost
            assert_exact(here / "results.zarr", [3, 1, 2], 3)


@pytest.mark.parametrize(
    ("job", "how"), [("commit", "kill"), ("commit", "full"), ("extension", "kill"), ("import", "kill")]
)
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
    assert int(done.stdout) > 6  # the redo record, two sums, a score, the status and the record's removal


def test_a_value_with_no_variable_is_refused_before_anything_is_written(truth, tmp_path):
    store, wanted = tmp_path / "results.zarr", layout(truth, [2], 2)
    arrange(store, wanted)
    with pytest.raises(RuntimeError, match="no variable 'depth'"):
        commit(store, [Result((0, 0, 0), Status.DONE, {"error": 1, "depth": 3})], {})
    assert finish(store, wanted) == 2
    assert_exact(store, [2], 2)


def test_a_saved_record_with_an_unforeseen_chosen_value_keeps_its_scores(truth, tmp_path):
    store, wanted = tmp_path / "results.zarr", layout(truth, [2], 1)
    arrange(store, wanted)
    with (tmp_path / "results.redo").open("wb") as file:
        np.savez(file, cells=np.zeros((3, 1), int), chosen_depth=[3.0], error=[0.5], status=np.ones(1, np.int8))
    assert arrange(store, wanted).item() == Status.DONE
    assert open_results(store)["error"].item() == 0.5
