import os
import subprocess
import sys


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


def test_a_callers_own_numba_code_works_inside_a_kernel_and_after_it(tmp_path):
    """They share what numba compiled for `max` and `np.zeros`, which a kernel leaves unfinished."""
    (tmp_path / "both.py").write_text(
        "import numba, numpy as np\n"
        "from geoatf.compiled import kernel\n"
        "inside = numba.njit(lambda size: len(np.zeros(max(size, 2))))\n"
        "after = numba.njit(lambda size: len(np.zeros(max(size, 3))))\n"
        "@kernel\n"
        "def ours(size): return inside(size) + len(np.zeros(max(size, 4)))\n"
        "print(ours(1), inside(1), after(1))\n"
    )
    assert subprocess.check_output([sys.executable, "both.py"], cwd=tmp_path).split() == [b"6", b"2", b"3"]
