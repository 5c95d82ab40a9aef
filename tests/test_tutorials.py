"""Every command and snippet of the pages that a new user follows runs, and prints what the page shows."""

import subprocess
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

import imputesweep
from campaigns import mosaics, wait_for, write_vcf
from pages import GAP, Reader, shape_of, steps_of
from support import ROOT

ON_LOOPBACK = 'interface = "lo"\ndriver_memory = "1GB"\n'
TUTORIAL = ROOT / "docs" / "tutorial.md"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["tutorial.md", "guide/xarray.md", "guide/python.md", "guide/running.md"])
def test_a_page_prints_what_it_shows(page):
    reader, shown, stale = Reader(), 0, []
    for step in steps_of(ROOT / "docs" / page):
        if not step.needs_cluster:
            printed = set(map(shape_of, reader.run(step).replace(f"{Path.cwd()}/", "").splitlines()))
            lines = [line for line in step.shown.splitlines() if line != GAP]
            shown += len(lines)
            stale += [line for line in lines if shape_of(line) not in printed]
    # Which of two near settings wins, and which is cheaper, may differ between machines.
    assert shown > 5 and len(stale) <= shown / 10, stale


@pytest.mark.needs("slurm")
def test_the_tutorials_commands_for_a_cluster():
    reader = Reader()
    for step in steps_of(TUTORIAL):
        if step.kind == "toml" or "msprime" in step.code or step.needs_cluster:
            if " cancel " in step.code:
                wait_for(lambda: imputesweep.status("herd.toml").finished, every=2)
            reader.run(step)
        if step.code.startswith("# slurm.toml"):
            Path("slurm.toml").write_text(step.code.replace("jobs = 50", "jobs = 1") + ON_LOOPBACK)
    assert imputesweep.status("herd.toml").tasks.done == 150


def test_the_readme(monkeypatch):
    monkeypatch.setenv("BEAGLE_JAR", "absent.jar")  # or `init` would race Beagle too, for minutes
    genotype = mosaics(samples=50, markers=100, missing=0.02)
    write_vcf(Path("herd.vcf"), genotype[:, :40])
    lines = write_vcf(Path("calves.vcf"), genotype[:, 40:]).read_text().splitlines(keepends=True)
    Path("calves.vcf").write_text("".join([*lines[:3], lines[3].replace("\ts", "\tcalf"), *lines[4::4]]))
    subprocess.run(["gzip", "herd.vcf", "calves.vcf"], check=True)

    reader = Reader()
    for step in steps_of(ROOT / "README.md"):
        words = step.code.partition("#")[0].split()
        if words[:1] == ["make"]:  # these tests are what `make test` runs, and tests of the demo are elsewhere
            subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
        elif words[:1] != ["pip"]:  # `make test` has installed the package
            printed = reader.run(step)
    assert "genotype_error" in printed
    assert (
        Path("imputed.samples.csv").read_text().count("calf")
        == Path("quick.samples.csv").read_text().count("calf")
        == 10
    )


def test_a_notebook_shows_progress_and_sends_its_function_to_the_workers():
    *cells, last = [step.code for step in steps_of(ROOT / "docs" / "guide" / "python.md")][:3]
    kernel, client = start_new_kernel()
    try:

        def outputs(cell):
            messages = []
            reply = client.execute_interactive(cell, output_hook=messages.append, timeout=200)
            assert reply["content"]["status"] == "ok", reply["content"]
            return [one["content"] for one in messages if "data" in one["content"] or one["msg_type"] == "stream"]

        shown = str(outputs("\n".join([*cells, last])))
        assert "<progress" in shown and "nearest width=10" in shown and "Warning" not in shown
        assert "image/png" in str(outputs("imputesweep.plot(campaign)"))
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
