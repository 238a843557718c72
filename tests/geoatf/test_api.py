import subprocess
import sys

import pytest

import geoatf


def test_every_public_name_is_there_and_none_is_loaded_before_it_is_used():
    assert all(getattr(geoatf, name).__name__ == name for name in geoatf.__all__)
    with pytest.raises(AttributeError, match="nothing"):
        _ = geoatf.nothing
    code = "import sys, geoatf; print({'numpy', 'numba', 'torch', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
