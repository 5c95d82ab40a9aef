"""Finding Beagle's jar, and running it."""

import os
import re
import shutil
import zipfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from ....storage.errors import InputError
from ...contract.algorithm import CommandLine, Program
from ...contract.errors import TaskError
from ...contract.processes import checksum
from ...contract.situation import Situation
from .jvm import java_version, run_jar
from .parameters import DEFAULTS, NAMES, Beagle, arguments, values_of
from .windows import DEFAULT_WINDOW, holding

SYSTEM_JAR = Path("/usr/share/beagle/beagle.jar")
WARM = ("4.1", "5.0", "5.4", "5.5")  # the others carry static fields over from one run to the next

# Beagle's words for failures whose cause they do not give away.
_HINTS = {
    "OutOfMemoryError": "; give each worker more memory, or use a narrower `window`",
    "UnsupportedClassVersionError": "; this jar needs a newer Java",
}
_BAD_WINDOW = re.compile("inconsistent (data|markers)|only one position|ArrayIndexOutOfBounds|in common")


class BadWindow(TaskError):
    """A window held too few typed markers."""

    def __init__(self, message: str, log: str) -> None:
        super().__init__(f'{message}; a wider `window`, or "auto", usually cures this', log)


def _jar(given: Path | None) -> Path:
    return given or Path(os.environ.get("BEAGLE_JAR") or SYSTEM_JAR).absolute()


def find(parameters: Beagle) -> Program:
    """Find the jar and its version. Raise InputError if it cannot run here, or would refuse these parameters."""
    jar = _jar(parameters.jar)
    if not jar.is_file():
        raise InputError(f'Beagle\'s jar is not at {jar}; set `jar = "..."` or $BEAGLE_JAR')
    if not (java := shutil.which("java")):
        raise InputError("Beagle needs Java, and there is no `java` on the PATH")
    digest = checksum(jar)
    version, needed = _versions(jar, digest)
    present = java_version(Path(java))
    if present and present < needed:
        raise InputError(f"Beagle {version} ({jar}) needs Java {needed} or later, and {java} is Java {present}")
    try:
        values_of(parameters, version)
    except InputError as error:
        raise InputError(f"Beagle {version} ({jar}) {error}") from None
    defaults = DEFAULTS[version]
    return Program(jar, version, digest, defaults, lacks=frozenset(NAMES - defaults.keys()))


@lru_cache
def _versions(jar: Path, digest: str) -> tuple[str, int]:
    """Read Beagle's version, and that of the Java it needs, from the jar's main class. The manifest has neither.

    `digest` keeps a replaced jar from being taken for the cached one.
    """
    try:
        with zipfile.ZipFile(jar) as archive:
            main = "phaser/PhaseMain.class" if "phaser/PhaseMain.class" in archive.namelist() else "main/Main.class"
            code = archive.read(main)
    except (OSError, zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{jar} cannot be read as a Beagle jar: {error}") from None
    banner = re.search(rb"(?:\(|Beagle )version (\d\.\d)|beagle[.\w]*\.jar \(r1\d{3}\)", code)
    version = "of no known version"
    if banner:
        version = (banner[1] or b"4.0").decode()  # 4.0 states only its revision
    if version not in DEFAULTS:
        raise InputError(f"{jar} is Beagle {version}; imputesweep drives {', '.join(DEFAULTS)}")
    if not code.startswith(b"\xca\xfe\xba\xbe"):  # the mark of a class file
        return version, 0
    class_version = int.from_bytes(code[6:8])
    return version, class_version - 44  # 52 is Java 8


def run(program: Program, values: Mapping[str, Any], folder: Path, files: Mapping[str, str], seed: int) -> str:
    """Run Beagle to its end on the `files` in `folder`, and return what it printed."""
    threads = values.get("nthreads", 1)
    fixed = "missing=?" if program.version == "3.3" else f"nthreads={threads}"
    words = [*arguments({**values, "nthreads": 1}, program.version), fixed, f"seed={seed}"]
    status, log = run_jar(program.path, folder, files, words, threads=threads, warm=program.version in WARM)
    # A failed run can leave a well-formed VCF behind, and 4.x then exits with 0. Only the closing line proves success.
    if status == 0 and re.search(r" finished\s*$", log):
        return log
    _, _, printed = log.partition("\n")  # the first line is the command
    complaint = re.search(".*(error|exception).*", printed, re.IGNORECASE)
    cause = " ".join(complaint[0].split()) if complaint else "it did not finish"
    message = f"Beagle ended with status {status}: {cause}"
    hint = next((hint for words, hint in _HINTS.items() if words in printed), "")
    if "window" in values and not hint and _BAD_WINDOW.search(printed):
        raise BadWindow(message, log)
    raise TaskError(message + hint, log)


def command_line(setting: Mapping[str, Any], situation: Situation) -> CommandLine:
    """Write what a user would type to run Beagle as a scenario did. It reads no file: the reader may lack the jar."""
    assert situation.map is not None
    version, has_panel = setting["version"], "panel" in situation.provides
    if version == "3.3":
        panel = ["phased=PANEL.bgl"] if has_panel else []
        files = ["unphased=TARGETS.bgl", *panel, "markers=MARKERS.txt", "missing=?"]
    else:
        panel = ["ref=PANEL.vcf.gz"] if has_panel else []
        is_weighed = setting.get("gl") and "reads" in situation.provides
        files = ["gl=TARGETS.vcf.gz" if is_weighed else "gt=TARGETS.vcf.gz", *panel]

    notes = []
    if version >= "4.1" and situation.map.mapped:
        files.append("map=GENETIC.map")
        notes.append("the scenario's genetic map in PLINK's format")
    if setting.get("window") == "auto" and setting["chosen_window"] != DEFAULT_WINDOW:
        setting = {**setting, "window": holding(situation.map.longest_cm, setting["overlap"])}
        notes.append(f"a window that holds any chromosome, since {DEFAULT_WINDOW} cM fails on some")

    about = f"Beagle's own command line, with {', and '.join(notes)}:" if notes else "Beagle's own command line:"
    jar = str(_jar(setting["jar"]))
    return CommandLine(about, ["java", "-jar", jar, *files, "out=OUT", *arguments(setting, version)])
