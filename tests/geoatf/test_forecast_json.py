import json
from dataclasses import fields, replace

import msgspec
import numpy as np

from geoatf.messages import Forecast
from tests.support.tracks import fly, forecast


def test_the_compiled_writer_gives_every_field_as_python_would_round_it():
    rng, plain = np.random.default_rng(0), forecast(fly(), "dead-reckoning")
    batch = plain[rng.integers(0, len(plain), 600)]
    for column in (getattr(batch, field.name) for field in fields(batch)):
        if isinstance(column, np.ndarray) and column.dtype.kind == "f":
            column[:] = rng.normal(size=column.shape) * 10.0 ** rng.integers(-7, 6, column.shape)
    counts = rng.integers(0, 5, len(batch))
    batch = replace(batch, probabilities=np.where(np.arange(4) < counts[:, None], [0.4, 0.25, 0.1239, 0.02], 0))
    batch.callsign[:], batch.squawk[:], batch.category[:] = b'A"\\B', b"7700", b"A1"
    batch.alt_from_gnss[:], batch.source[:] = True, 1

    def points(path):
        return np.transpose([path["lat"], path["lon"], path["alt_m"]])

    for row, message in enumerate(map(json.loads, batch.to_json())):
        assert message.keys() | {"alternatives"} == {field.name for field in msgspec.structs.fields(Forecast)}
        texts = [message[name] for name in ("callsign", "squawk", "category", "alt_source", "position_source")]
        assert texts == ['A"\\B', "7700", "A1", "gnss", "mlat"]
        assert (message["time"], message["lon"]) == (batch.time_s[row].round(3), batch.anchor[row, 1].round(6))
        np.testing.assert_array_equal(
            points(message["path"]), np.rint(batch.path[row] * [1e6, 1e6, 10]) / [1e6, 1e6, 10]
        )
        np.testing.assert_array_equal(message["bound90"]["cross_m"], np.ceil(batch.bound90[row, :, 1] * 10) / 10)
        others = message.get("alternatives", [])
        assert [other["probability"] for other in others] == [0.4, 0.25, 0.123, 0.02][: counts[row]]
        for other, path in zip(others, batch.alternatives[row], strict=False):
            assert (np.abs(points(other["path"]) - path) <= [5.1e-6, 5.1e-6, 0.5]).all()
