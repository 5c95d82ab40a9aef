"""The cache of compiled code."""

import errno
import runpy
from pathlib import Path

from numba.core.caching import IndexDataCacheFile

from imputesweep.storage.kernels import kernel


def test_a_full_disk_fails_no_call_and_revives_no_old_code(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def release(factor):
        (tmp_path / "code.py").write_text(f"def times(x): return x * {factor}")
        return runpy.run_path(str(tmp_path / "code.py"))["times"]

    first = kernel(release(2))
    assert first(1) == 2
    assert list(Path(first.stats.cache_path).glob("*.nbc"))
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    times = release(30)
    assert [kernel(times)(1) for _process in range(2)] == [30, 30]
