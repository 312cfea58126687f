import errno
import runpy

import numba
import pytest
from numba.core.caching import IndexDataCacheFile


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Defines a kernel afresh, as a new process does."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    source = tmp_path / "kernel.py"
    source.write_text("from emotion.kernels.jit import compiled\n@compiled()\ndef double(x):\n    return 2 * x\n")
    return lambda: runpy.run_path(str(source), run_name="__main__")["double"]


def test_a_kernel_is_compiled_once(kernel):
    first, second = kernel(), kernel()
    assert (first(2), second(3)) == (4, 6)
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)


def test_no_writable_folder(kernel, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    double = kernel()
    assert (double(2), double.stats.cache_path) == (4, None)


def test_a_full_disk(kernel, monkeypatch):
    def save(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", save)
    assert kernel()(2) == 4
