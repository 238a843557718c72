"""Parquet tables."""

import os
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from geoatf.errors import GeoATFError
from geoatf.ingest.content import Content, check_expansion
from geoatf.ingest.layouts import layout_of
from geoatf.ingest.source import Reading
from geoatf.ingest.tables import Table
from geoatf.reports import Reports

_BATCH_ROWS = 65_536
_LEAST_ROW_BYTES = 32  # a time and a position


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def read(content: Content, reading: Reading) -> Iterator[Reports]:
    with content.seekable() as file:
        try:
            parquet = pq.ParquetFile(file)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            expanded = sum(max(group.total_byte_size, group.num_rows * _LEAST_ROW_BYTES) for group in groups)
            check_expansion(os.fstat(file.fileno()).st_size, expanded)
            names = parquet.schema_arrow.names
            layout = layout_of(names)
            table = Table(layout, reading)
            wanted = {role: names[place] for role, place in layout.columns.items()}
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=sorted(set(wanted.values())), use_threads=False):
                yield table.reports({role: batch[name] for role, name in wanted.items()})
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise GeoATFError(f"it is damaged, cut short, or has a column of an unusable type ({error})") from None
