"""A memory file: Parquet with one row for each sample, and its version and the calibration in the metadata."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoatf.errors import GeoATFError
from geoatf.memory.flow import FlowMemory
from geoatf.messages import SAMPLE, Samples
from geoatf.output import output_file
from geoatf.rows import as_rows

VERSION = 1
_VERSION_KEY, _CALIBRATION_KEY = b"geoatf.memory", b"geoatf.calibration"
_COLUMNS = SAMPLE.names or ()


def _table(samples: np.ndarray) -> pa.Table:
    return pa.table({name: np.ascontiguousarray(samples[name]) for name in _COLUMNS})


def save(path: Path, memory: FlowMemory, calibration: bytes) -> None:
    metadata = {_VERSION_KEY: str(VERSION), _CALIBRATION_KEY: calibration.hex()}
    schema = _table(np.zeros(0, SAMPLE)).schema.with_metadata(metadata)
    with (
        output_file(path, durable=True) as file,
        pq.ParquetWriter(file, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        for samples in memory.contents():
            writer.write_table(_table(samples))


def load(path: Path, memory: FlowMemory) -> bytes:
    """Adds a file's samples to a memory, and gives its calibration."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            metadata = file.schema_arrow.metadata or {}
            if _VERSION_KEY not in metadata:
                raise ValueError("GeoATF did not write it")
            if (version := int(metadata[_VERSION_KEY])) > VERSION:
                raise GeoATFError(f"{path} is a memory file of version {version}, newer than {VERSION}; upgrade geoatf")
            for batch in file.iter_batches():
                samples = np.empty(len(batch), SAMPLE)
                for name in _COLUMNS:
                    samples[name] = batch[name].to_numpy(zero_copy_only=False)
                memory.remember(Samples(as_rows(samples)))
            return bytes.fromhex(metadata[_CALIBRATION_KEY].decode())
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise GeoATFError(f"{path} is not a memory file, or is damaged ({error}). Name another file") from None
