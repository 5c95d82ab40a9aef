"""A driver that is frozen at a file operation, and thawed after a successor has run, changes nothing.

To its successor it is as good as killed, so this also shows that a kill at any operation loses and doubles nothing.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from campaigns import genotypes_of, mosaics, population
from imputesweep.orchestrator.running.lock import last_driver, read_heartbeat, sole_driver
from imputesweep.storage.disk.fence import DRIVER, Deposed, make_folder
from imputesweep.storage.results.archive import arrange
from imputesweep.storage.results.commit import commit
from imputesweep.storage.results.layout import Result, Status
from imputesweep.storage.results.reading import is_between_stores
from imputesweep.storage.truths.store import check_whole
from imputesweep.storage.truths.truth import read_truth
from imputesweep.storage.truths.writer import write_truth
from support import ROOT
from toy_stores import assert_exact, finish, layout, sums_of

ONE_IN = int(os.environ.get("IMPUTESWEEP_TEST_ONE_IN", 100))  # see `freeze_at`; 1 tries every operation
CHANGES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link", "shutil.rmtree")
REFUSED, UNFROZEN = 8, 9


def freeze_at(n, folder, *, every):
    """Have this process stop itself before its nth operation on `folder`. Returns a list that says whether it did.

    Unless `every` one is asked for, few of those count that only read, or that build in the driver's own scratch.
    """
    operations, alike, frozen = count(1), count(), []

    def hook(event, arguments):
        if frozen or event not in ("open", *CHANGES) or str(folder) not in str(arguments[0]):
            return
        paths = [Path(path) for path in arguments[:2] if isinstance(path, str | Path) and str(folder) in str(path)]
        is_scratch = all(DRIVER in path.parts and "seat" not in path.parts for path in paths)
        is_read = event == "open" and not arguments[2] & os.O_CREAT
        if (every or not (is_scratch or is_read) or next(alike) % ONE_IN == 0) and next(operations) == n:
            frozen.append(event)
            os.kill(os.getpid(), signal.SIGSTOP)

    sys.addaudithook(hook)
    return frozen


def old_driver(work, folder, n, *, every):
    """Fork a driver that freezes in `work`. Returns its process id, or None if it has no nth operation."""
    if pid := os.fork():
        _, status = os.waitpid(pid, os.WUNTRACED)
        assert os.WIFSTOPPED(status) or os.waitstatus_to_exitcode(status) == UNFROZEN
        return pid if os.WIFSTOPPED(status) else None
    status = 1
    try:
        with sole_driver(folder, job="old") as seat:
            frozen = freeze_at(n, folder, every=every)
            work()
            status = 1 if frozen else UNFROZEN
            frozen.append("not as it leaves")
            seat.fence.check()
    except Deposed:
        status = REFUSED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def thaw(pid, folder):
    """Let the old driver go on, and check that it ends as deposed and has changed no file and no name."""
    before = snapshot(folder)
    os.kill(pid, signal.SIGCONT)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == REFUSED
    assert snapshot(folder) == before


def snapshot(folder):
    seen = {}
    for parent, folders, files in os.walk(folder):
        seen[parent] = sorted(folders)
        if Path(parent).parent.name != "seat":  # there the successor's heart beats
            seen |= {path: (path.stat().st_ino, path.read_bytes()) for path in (Path(parent, name) for name in files)}
    return seen


def at_every_operation(job, folder, truth, *, every=False):
    """Freeze a driver at each operation of a job in turn. Returns how many it has."""
    start, here = folder / job, folder / "here"
    store, imported = here / "results.zarr", here / "truths" / "herd.zarr"
    shutil.rmtree(start, ignore_errors=True)
    start.mkdir()
    ks = [3, 2] if job == "rebuild" else [2]
    wanted = layout(truth, ks, 3)

    def import_truth(seed):
        make_folder(imported.parent)
        return write_truth(imported, [genotypes_of(mosaics(seed, 3, 4))], origin=str(seed))

    if job == "import":
        population(start / "truths" / "herd.zarr", mosaics(0, 3, 4))
    elif job == "rebuild":
        finish(start / "results.zarr", layout(truth, [2], 2))
    else:
        arrange(start / "results.zarr", wanted)
    work = {
        "commit": lambda: commit(store, [Result((0, 0, 0), Status.DONE, {"error": 200})], {(0, 0): sums_of(200)}),
        "rebuild": lambda: arrange(store, wanted),
        "import": lambda: import_truth(1),
    }[job]

    for n in count(1):
        shutil.rmtree(here, ignore_errors=True)
        shutil.copytree(start, here)
        if not (pid := old_driver(work, here, n, every=every)):
            return n - 1
        try:
            assert job == "import" or store.exists() != is_between_stores(here)
            with sole_driver(here, job="new", depose=lambda beat: beat.job == "old"):
                if job == "import":
                    assert not imported.exists() or check_whole(imported) is None
                    import_truth(2)
                else:
                    assert finish(store, wanted) in ([4] if job == "rebuild" else [2, 3])  # no result is lost
                if n % 2:
                    thaw(pid, here)
                    assert read_heartbeat(here).job == "new" and last_driver(here)[1] != "ended"
            if not n % 2:
                thaw(pid, here)
        except BaseException:
            print(f"{job}, operation {n}", file=sys.stderr)
            with suppress(ChildProcessError):  # it has been thawed and has ended
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
            raise
        if job == "import":
            assert read_truth(imported).origin == "2"
        else:
            assert_exact(store, ks, 3)


def refuse_locks(*arguments):
    raise OSError(524, "Unknown error 524")  # as Cray's DVS does


def main(folder):
    """Runs in a process of its own, which has no threads that would make forking unsafe."""
    os.fsync = lambda descriptor: None  # slow, and of no consequence unless the machine itself dies
    truth = population(folder / "t.zarr", mosaics(samples=3, markers=4)).truth
    counts = {"commit with flock": at_every_operation("commit", folder, truth)}
    fcntl.flock = fcntl.lockf = refuse_locks
    counts["commit"] = at_every_operation("commit", folder, truth, every=True)
    counts |= {job: at_every_operation(job, folder, truth) for job in ("rebuild", "import")}
    print(json.dumps(counts))


@pytest.mark.needs("time")
def test_a_driver_frozen_at_any_file_operation_changes_nothing_once_a_successor_has_run(tmp_path):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path])}
    counts = json.loads(subprocess.check_output([sys.executable, "-P", __file__, tmp_path], env=env, timeout=900))
    # A commit writes and renames its record, two marks, two sums, a score and the status, and removes the record.
    assert counts["commit"] > counts["commit with flock"] >= 15
    assert counts["rebuild"] >= 6 and counts["import"] >= 4


if __name__ == "__main__":
    main(Path(sys.argv[1]))
