"""Putting an output's files in place."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from campaigns import genotypes_of
from imputesweep.storage.disk import together
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.writers.table import output_format, publish
from imputesweep.storage.truths.writer import write_truth
from outputs import header_of, write, write_parts

OPERATIONS = ("replace", "rename", "link", "symlink", "unlink", "rmdir")


def publisher(scratch, name, size):
    """Make the parts of an output, and return what publishes it in a folder, with a table of samples."""
    genotypes = genotypes_of(np.ones((size, size, 2), np.int8), str(size))
    scratch.mkdir()
    parts = write_parts(scratch, output_format(Path(name)), genotypes, {})
    (scratch / "table").write_text(str(size))
    return lambda folder: publish(
        folder / name, header_of(genotypes), parts, further={"h.samples.csv": scratch / "table"}
    )


def seen(folder):
    """What a program can read in a folder, by name."""
    found = {}
    for entry in folder.glob("[!.]*"):
        if entry.is_dir():
            found[entry.name] = {file.relative_to(entry): file.read_bytes() for file in entry.glob("*/*")}
        elif entry.exists():
            found[entry.name] = entry.read_bytes()
    return found


def names_in(folder):
    return sorted(entry.name for entry in folder.iterdir())


def watch(patch, look):
    """Call `look` before each file operation, once the new files are written."""
    busy, is_written = [], []

    def watched(operation):
        def run(*arguments, **options):
            if is_written and not busy:
                busy.append(True)
                try:
                    look()
                finally:
                    busy.clear()
            return operation(*arguments, **options)

        return run

    patch.setattr(together, "sync_tree", is_written.append)
    patch.setattr(together, "_exchange", watched(together._exchange))
    for name in OPERATIONS:
        patch.setattr(os, name, watched(getattr(os, name)))


def moments_of(tmp_path, monkeypatch, name, *, over_old=True):
    """Publish, and return the old files, the new ones, and the files at each moment that a kill could come."""
    live, moments = tmp_path / "live", []
    live.mkdir()
    if over_old:
        publisher(tmp_path / "old", name, 2)(live)
        if name.endswith(".gz"):
            (live / f"{name}.tbi").write_text("fits only the old")
    old, again = seen(live), publisher(tmp_path / "new", name, 3)
    with monkeypatch.context() as patch:
        watch(patch, lambda: moments.append(seen(live)))
        again(live)
    assert names_in(live) == sorted([*(f.name for f in output_format(live / name).files(live / name)), "h.samples.csv"])
    assert not any(entry.is_symlink() for entry in live.iterdir())
    return old, seen(live), moments


@pytest.mark.parametrize("over_old", [True, False])
@pytest.mark.parametrize("name", ["h.vcf.gz", "h.bed", "h.pgen", "h.vcz"])
def test_a_kill_at_any_step_leaves_all_of_the_old_output_or_all_of_the_new(tmp_path, monkeypatch, name, over_old):
    old, new, moments = moments_of(tmp_path, monkeypatch, name, over_old=over_old)
    assert not any(old.get(file) == content for file, content in new.items())
    change = moments.index(new)
    assert change > 3 and moments == [old] * change + [new] * (len(moments) - change)


@pytest.mark.parametrize(("name", "lacks"), [("h.bed", "links"), ("h.vcz", "links"), ("h.vcz", "exchange")])
def test_on_a_plainer_disk_the_main_file_is_absent_while_the_others_change(tmp_path, monkeypatch, name, lacks):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    if lacks == "links":
        monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setattr(together, "_exchange", lambda first, second: False)
    old, new, moments = moments_of(tmp_path, monkeypatch, name)
    assert any(name not in moment for moment in moments)
    assert all(moment in (old, new) or name not in moment for moment in moments)


@pytest.mark.parametrize("has_links", [True, False])
def test_an_interruption_or_a_later_run_leaves_plain_files_of_one_output(tmp_path, monkeypatch, has_links):
    first, second = (publisher(tmp_path / str(size), "h.vcf.gz", size) for size in (2, 3))
    (live := tmp_path / "live").mkdir()
    if not has_links:
        monkeypatch.setattr(together, "_prepare_links", lambda work, names: False)
    second(live)
    new, outcomes = seen(live), []
    for step in range(18 if has_links else 6):
        first(live)
        assert len(names_in(live)) == 3
        old, steps = seen(live), iter(range(100))

        def look(step=step, steps=steps):
            if next(steps) == step:
                shutil.copytree(live, tmp_path / "killed", symlinks=True)
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            watch(patch, look)
            second(live)
        outcomes.append([old, new].index(seen(live)))
        assert not any(entry.is_symlink() for entry in live.iterdir())

        second(tmp_path / "killed")
        assert seen(tmp_path / "killed") == new and len(names_in(tmp_path / "killed")) == 3
        shutil.rmtree(tmp_path / "killed")
    assert set(outcomes) == ({0, 1} if has_links else {0})


def test_only_a_vcf_zarr_store_that_is_no_input_and_no_truth_is_replaced(tmp_path):
    genotypes = genotypes_of(np.ones((2, 2, 2), np.int8))
    store = write(tmp_path / "h.vcz", genotypes)
    kind = output_format(store)
    kind.check_files(store, [], force=True)
    with pytest.raises(InputError, match="add --force"):
        kind.check_files(store, [], force=False)
    with pytest.raises(InputError, match="holds an input"):
        kind.check_files(store, [store / "sample_id" / "zarr.json"], force=True)

    write_truth(tmp_path / "truth.zarr", [genotypes], origin="test")
    (tmp_path / "work.zarr").mkdir()
    (tmp_path / "h.bim").mkdir()
    shutil.copytree(store, tmp_path / "store.vcf")
    before = seen(tmp_path)
    for name in ("truth.zarr", "work.zarr", "h.bed", "store.vcf"):
        with pytest.raises(InputError, match="is a folder"):
            output_format(tmp_path / name).check_files(tmp_path / name, [], force=True)
        with pytest.raises(InputError, match="is a folder"):
            write(tmp_path / name, genotypes)
    assert before.items() <= seen(tmp_path).items()
