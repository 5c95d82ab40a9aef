import pytest
from distributed import Client


@pytest.fixture(scope="package")
def client():
    """A user's own client, which serves one run after another."""
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "protocol": "tcp://"}
    with Client(**options, dashboard_address="127.0.0.1:0", set_as_default=False) as own:
        yield own
