import os
import subprocess
import sys

import pytest

from geoatf.compiled import kernel
from geoatf.errors import GeoATFError


def test_a_kernel_is_cached_until_a_constant_that_it_reaches_is_edited(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "between.py").write_text("from package.constants import SIZE\n")
    (package / "uses.py").write_text(
        "from geoatf.compiled import kernel\nfrom package import between\n@kernel\ndef size(): return between.SIZE\n"
    )

    def value_and_cache_hits(size):
        (package / "constants.py").write_text(f"SIZE = {size}\n")
        code = "from package.uses import size; from geoatf.compiled import is_cached\n"
        code += "print(is_cached(size), size(), len(size.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, env=os.environ).split()

    assert [value_and_cache_hits(size) for size in (1, 1, 2)] == [
        [b"False", b"1", b"0"],
        [b"True", b"1", b"1"],
        [b"False", b"2", b"0"],
    ]


@pytest.mark.parametrize("damage", ["old code", "empty code", "empty index"])
def test_a_cache_that_was_not_written_whole_is_written_again(tmp_path, damage):
    def value_and_cache_hits():
        code = "from module import value; print(value(), len(value.stats.cache_hits))"
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, env=variables).split()

    def release(value):
        source = f"from geoatf.compiled import kernel\n@kernel\ndef value(): return {value}\n"
        (tmp_path / "module.py").write_text(source)
        value_and_cache_hits()
        return next(tmp_path.rglob("*.nbc")).read_bytes()

    old_code, _ = release(1), release(22)
    damaged = next(tmp_path.rglob("*.nbi" if damage == "empty index" else "*.nbc"))
    damaged.write_bytes(old_code if damage == "old code" else b"")
    assert [value_and_cache_hits() for _ in range(2)] == [[b"22", b"0"], [b"22", b"1"]]


def test_with_nowhere_to_cache_the_error_names_the_remedy(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    with pytest.raises(GeoATFError, match="set NUMBA_CACHE_DIR"):
        kernel(lambda: 1)
