import numpy as np
import pytest

from tests.support.tracks import as_frames


@pytest.fixture(params=[np.copy, as_frames], ids=["states", "frames"])
def heard(request):
    return request.param
