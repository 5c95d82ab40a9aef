"""A campaign of Beagle tasks on two workers, beside `java -jar` under `xargs -P2` on files written beforehand.

    IMPUTESWEEP_DATA=... python tests/benchmarks/warm_jvm.py [REPLICATES]

Run it alone on two cores. Both sides have the same masks, seeds, JVM options and one thread a task. The campaign's time
runs from the start of `imputesweep run` to its exit; the genotypes are imported beforehand. Each task's error and
correlation must be the same on both sides. docs/validation/programs.md keeps the figures.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from imputesweep import open_results
from imputesweep.experiments.contract.seeds import named_rng
from imputesweep.experiments.imputation import beagle, vcf_exchange
from imputesweep.experiments.imputation.beagle import jvm, program
from imputesweep.experiments.imputation.beagle.parameters import arguments, values_of
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning.keys import task_key
from imputesweep.orchestrator.running.driver import planned

TARGET = 0.65
CAMPAIGN = """
replicates = {replicates}
[populations.maize]
path = "{data}/maize_dh/ex_maze_invented_pos.vcf.gz"
[[scenarios]]
mask = "array"
every = 10
targets = 50
[[settings]]
algorithm = "beagle"
ne = [100, 1e3, 1e4, 1e5, 1e6]
"""


def cold_tasks(plan, folder):
    """Write each replicate's files, and yield each task's cell, arguments, output, and what was shown and hidden."""
    (scenario,) = plan.scenarios
    for replicate in range(plan.layout.replicates):
        ((observed, answer),) = scenario.parts(replicate)
        (own := folder / str(replicate)).mkdir()
        files = beagle.write_inputs(own, observed)
        for k, setting in enumerate(plan.settings):
            jar = program.find(setting.method.parameters)
            seed = named_rng(task_key(scenario.key, setting.key, replicate)).integers(2**31)
            words = [
                "-jar",
                str(jar.path),
                *(f"{role}={own / name}" for role, name in (files | {"out": str(k)}).items()),
            ]
            words += [*arguments(values_of(setting.method.parameters, jar.version), jar.version), "nthreads=1"]
            yield (0, k, replicate), [*words, f"seed={seed}"], own / f"{k}.vcf.gz", observed, answer


def timed(command, given=""):
    """Wall seconds, and CPU seconds of the whole tree: a worker's JVM is killed unwaited, so it is watched instead."""
    start, seen = time.monotonic(), {}
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        process.stdin.write(given)
        process.stdin.close()
        while process.poll() is None:
            for member in [process, *process.children(recursive=True)]:
                try:
                    seen[member] = sum(member.cpu_times()[:2])
                except psutil.NoSuchProcess:
                    continue
            time.sleep(0.1)
    assert process.returncode == 0, command
    return time.monotonic() - start, sum(seen.values())


def main(folder, replicates):
    path = folder / "maize.toml"
    path.write_text(CAMPAIGN.format(replicates=replicates, data=Path(os.environ["IMPUTESWEEP_DATA"]).resolve()))
    path.with_suffix(".out").mkdir()
    plan, _ = planned(read_campaign(path), retry_failed=False)
    tasks, study = list(cold_tasks(plan, folder)), plan.campaign.study
    java = ["java", *jvm.java_options(psutil.virtual_memory().total * 3 // 10)]
    cold = timed(["xargs", "-P2", "-L1", *java], "".join(shlex.join(words) + "\n" for _, words, *_ in tasks))
    scores = {
        cell: study.finish(study.score(answer, vcf_exchange.read_vcf(output, observed, "Beagle")).totals)
        for cell, _, output, observed, answer in tasks
    }
    warm = timed([sys.executable, "-m", "imputesweep", "run", str(path), "--workers", "2"])
    results = open_results(path)
    for name in "genotype_error", "correlation":
        np.testing.assert_array_equal(
            [results[name].values[cell] for cell in scores], [s[name] for s in scores.values()]
        )
    print(f"{len(tasks)} tasks, with identical scores\n\n| | Wall, s | CPU, s |\n|---|---|---|")
    print(f"| `xargs -P2 java -jar` | {cold[0]:.1f} | {cold[1]:.1f} |")
    print(f"| `imputesweep run --workers 2` | {warm[0]:.1f} | {warm[1]:.1f} |")
    print(f"| Ratio | {warm[0] / cold[0]:.2f} (at most {TARGET}) | {warm[1] / cold[1]:.2f} |")
    print(f"\nThe tasks' cpu_seconds sum to {float(results['cpu_seconds'].sum()):.1f}.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 7)
