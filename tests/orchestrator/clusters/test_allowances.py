"""The limits of `ulimit`, each lowered in a child of its own."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import psutil
import pytest

from imputesweep import InputError
from imputesweep.orchestrator.clusters.allowances import address_space_errors, check_address_space, raise_open_files


@pytest.fixture
def in_child():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        yield lambda function, *arguments: child.submit(function, *arguments).result()


def take_bytes(size):
    with address_space_errors():
        return len(bytes(size))


def test_the_limit_on_open_files_is_raised_as_far_as_it_can_be(in_child):
    in_child(resource.setrlimit, resource.RLIMIT_NOFILE, (256, 1000))
    in_child(raise_open_files, 200)
    assert in_child(resource.getrlimit, resource.RLIMIT_NOFILE) == (1000, 1000)
    with pytest.raises(InputError, match="1,000 workers needs 4,200 open files, and this machine allows 1,000"):
        in_child(raise_open_files, 1000)


def test_too_little_address_space_is_refused_before_any_thread_starts(in_child):
    limit = psutil.Process().memory_info().vms + 2**30
    in_child(resource.setrlimit, resource.RLIMIT_AS, (limit, limit))
    in_child(check_address_space, 2)
    with pytest.raises(InputError, match=f"`ulimit -v` allows {limit >> 20:,}"):
        in_child(check_address_space, 64)
    with pytest.raises(InputError, match="out of address space"):
        in_child(take_bytes, 2**31)
