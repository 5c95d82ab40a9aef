"""Helpers for tests of more than one folder."""

import logging
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"  # small files, each with one trap
COMMAND = [sys.executable, "-m", "imputesweep"]
BEAGLE_JAR = Path(os.environ.get("BEAGLE_JAR", "/usr/share/beagle/beagle.jar"))


def absent(part):
    """Why a test that needs this real part cannot run here, or None."""
    if part == "beagle":
        return None if BEAGLE_JAR.exists() and shutil.which("java") else "needs Java and Beagle (set BEAGLE_JAR)"
    if part == "slurm":
        return None if os.environ.get("IMPUTESWEEP_TEST_SLURM") else "needs a Slurm from deploy/local-slurm.sh"
    if part == "sge":
        return None if os.environ.get("IMPUTESWEEP_TEST_SGE") else "needs root, and IMPUTESWEEP_TEST_SGE=1"
    if part == "time":
        return None if os.environ.get("IMPUTESWEEP_TEST_SLOW") else "is slow, so needs IMPUTESWEEP_TEST_SLOW=1"
    if part == "r-bioc-impute":
        return None if Path("/usr/lib/R/site-library/impute").exists() else "needs Debian's r-bioc-impute"
    if part in ("AlphaImpute2", "AlphaPeel"):
        return None if metadata.entry_points(name=part) else f"needs {part}, from the extra `alpha`"
    return None if shutil.which(part) else f"needs {part} on the PATH"


def imputesweep(*arguments, cwd=None, env=None, timeout=240):
    """Run the command line as a user would."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
    )


@contextmanager
def heard():
    """Yields a list that gathers the package's messages, with `warning: ` before each warning."""
    said = []
    handler = logging.Handler()
    handler.emit = lambda record: said.append("warning: " * (record.levelname == "WARNING") + record.getMessage())
    logger = logging.getLogger("imputesweep")
    logger.addHandler(handler)
    try:
        yield said
    finally:
        logger.removeHandler(handler)
