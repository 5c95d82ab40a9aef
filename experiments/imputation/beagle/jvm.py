"""Running Beagle in a JVM that the task process keeps warm, which saves Java's compiling it afresh for each task."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...contract.processes import Resident, checksum, memory_for_program, run_program

_HOST = Path(__file__).with_name("Host.java")
SHORT_RUN = 5.0  # CPU seconds. A jar's first run costs about a second more than later ones, which matters under this


@dataclass(frozen=True)
class _Warm:
    """The JVM that this process keeps, and what it was started with."""

    resident: Resident
    fixed: tuple[str | None, Path, int]  # what it cannot change: which `java`, its folder, and its threads
    heap: int
    jars: set[str] = field(default_factory=set)  # the checksums of those that it has run


_warm: _Warm | None = None
_needs_cold: set[Path] = set()  # jars that have failed on what an earlier run left behind


def java_options(heap: int) -> list[str]:
    """Return the JVM's options, for a heap of so many bytes."""
    return [f"-Xmx{heap >> 20}m", "-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData"]


def run_jar(
    jar: Path, folder: Path, files: Mapping[str, str], arguments: list[str], *, threads: int, warm: bool
) -> tuple[int, str]:
    """Run a jar in `folder`, and return its exit status and log, as `run_program` does.

    `files` names the files in `folder` by their arguments. No other argument may hold a space.
    With `warm`, it runs in the kept JVM where that is possible, and otherwise cold: as `java -jar`.
    """
    memory = memory_for_program()
    heap = memory * 3 // 4  # the JVM needs the rest for itself
    named = [f"{argument}={file}" for argument, file in files.items()]
    cold = ["java", *java_options(heap), "-jar", str(jar), *named, *arguments]
    java = shutil.which("java")
    if not (warm and jar not in _needs_cold and java and runs_source(Path(java))):
        return run_program("Beagle", cold, folder)
    jvm = _warm_jvm(java, folder.parent, threads, heap)
    resident = jvm.resident
    named = [f"{argument}={folder.name}/{file}" for argument, file in files.items()]
    status, log = resident.ask("Beagle", [], folder, shown=cold)  # waits until the JVM has started
    if status == 0:
        request = [checksum(jar), jar.absolute().as_uri(), *named, *arguments]
        status, log = resident.ask("Beagle", request, folder, shown=cold)
        is_first = checksum(jar) not in jvm.jars
        jvm.jars.add(checksum(jar))
        if status == 0 and is_first and resident.last_charge < SHORT_RUN:
            # Otherwise the setting that happens to come first would seem several times as costly as the next.
            resident.refund()
            status, log = resident.ask("Beagle", request, folder, shown=cold)
    if resident.memory > memory // 2:  # it would keep that from other algorithms, and a task so large gains little
        resident.stop()
    if status:  # each version has many builds, and the fault may lie in how this one stands a second run
        status, log = run_program("Beagle", cold, folder)
        if status == 0:
            _needs_cold.add(jar)
    return status, log


def runs_source(java: Path) -> bool:
    """Tell whether this Java can run `Host.java`. Java 11 and later can, unless built without the compiler."""
    return bool(re.search(rb'JAVA_VERSION="[1-9]\d.*\bjdk\.compiler\b', _release(java), re.S))


def java_version(java: Path) -> int | None:
    """Read Java's major version. Return None where that is not stated, as for a wrapper script."""
    stated = re.search(rb'JAVA_VERSION="(?:1\.)?(\d+)', _release(java))
    return int(stated[1]) if stated else None


def _release(java: Path) -> bytes:
    release = java.resolve().parent.parent / "release"
    return release.read_bytes() if release.is_file() else b""


def _warm_jvm(java: str, cwd: Path, threads: int, heap: int) -> _Warm:
    """Return the kept JVM if it suits this run, and otherwise start another."""
    global _warm
    fixed = java, cwd, threads
    if _warm and _warm.resident.alive():
        if _warm.fixed == fixed and 0.9 < heap / _warm.heap < 1.1:
            return _warm
        _warm.resident.stop()
    pool = f"-Djava.util.concurrent.ForkJoinPool.common.parallelism={threads}"  # Beagle's own setting would be too late
    steady = "-XX:-UseDynamicNumberOfCompilerThreads"  # the time of one that has ended cannot be told apart
    command = [java, *java_options(heap), pool, steady, str(_HOST)]
    _warm = _Warm(Resident(command, str(cwd), compilers=("C1 Compiler", "C2 Compiler")), fixed, heap)
    return _warm
