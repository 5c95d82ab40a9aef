import gc
import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

from support import absent

# Tests run side by side, and BLAS threads that wait for a core cost several times the work itself.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

# With so many libraries loaded, each full collection is slow.
gc.set_threshold(20_000, 20, 20)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def skip(reason):
    """CI has every real part, so a skip there is a fault."""
    if os.environ.get("IMPUTESWEEP_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for part in marker.args:
            if reason := absent(part):
                skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("IMPUTESWEEP_DATA"):
        skip("needs the real data sets: set IMPUTESWEEP_DATA to their folder")
    return Path(os.environ["IMPUTESWEEP_DATA"]).resolve()


@pytest.fixture(autouse=True)
def messages():
    """Every test starts with no handler of the command line's, and `caplog` gets all of the package's messages."""
    logger = logging.getLogger("imputesweep")
    logger.handlers.clear()
    logger.setLevel(logging.INFO)
