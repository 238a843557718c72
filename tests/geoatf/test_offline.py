import itertools

import pytest

from geoatf import Forecaster, simulate
from geoatf.offline import forecast_all


def test_threads_give_the_same_forecasts_in_the_same_order():
    batches, plain, written = list(simulate(30, 400, batch_s=5)), Forecaster(), []
    forecast_all(Forecaster(), batches, lambda forecasts: written.extend(forecasts.to_json()))
    assert written == [message for batch in batches for message in plain.update(batch).to_json()] != []


def test_a_failed_write_ends_the_reading():
    read = itertools.count()
    with pytest.raises(ZeroDivisionError):
        endless = (batch for batch, _ in zip(simulate(2, None), read, strict=True))
        forecast_all(Forecaster("dead-reckoning"), endless, lambda _: 1 / 0)
    assert next(read) < 100
