import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import tarfile
import threading
import zipfile
from collections import Counter

import pyarrow as pa
import pytest

from geoatf import GeoATFError
from geoatf.ingest import lines, read
from geoatf.ingest.formats import json as documents
from geoatf.ingest.recording import Recording
from tests.support.recordings import as_aircraft_json, beast, reports_in, same


def tar(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def dump(content):
    return tar(
        {"LICENSE.txt": b"Terms\n", "README.txt": b"time,icao24,lat,lon\n", "../states.csv.gz": gzip.compress(content)}
    )


WRAPPERS = {
    "plain": bytes,
    "gzip": lambda content: gzip.compress(content[:999]) + gzip.compress(content[999:]),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "weekly dump": dump,
    "tar.gz": lambda content: gzip.compress(tar({"a/b": content})),
    "zip of a tar": lambda content: zipped({"hour.tar": dump(content), "__MACOSX/._hour.tar": b"\0"}),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_compression_and_archives_change_nothing_in_a_file_or_on_stdin(
    saved, table, clean_states, wrapper, kind, monkeypatch
):
    content = WRAPPERS[wrapper](table.to_csv().encode() if kind == "csv" else table.to_parquet())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert same(reports_in(saved(content)), clean_states)
    assert same(reports_in("-"), clean_states)


@pytest.mark.parametrize("form", [beast, lines.encode])
def test_a_pipe_of_frames_is_used_before_it_ends(tmp_path, sent, form):
    os.mkfifo(tmp_path / "pipe")
    used = threading.Event()

    def write():
        with (tmp_path / "pipe").open("wb") as pipe:
            pipe.write(form(sent))
            pipe.flush()
            used.wait(60)

    writer = threading.Thread(target=write)
    writer.start()
    batches = read([tmp_path / "pipe"], Counter())
    assert len(next(batches)) and writer.is_alive()
    used.set()
    writer.join()


def test_a_folder_of_snapshots_is_one_recording_and_says_what_it_skipped(tmp_path, table, clean_states):
    (folder := tmp_path / "run" / "readsb").mkdir(parents=True)
    for number, reply in enumerate(as_aircraft_json(table)):
        (folder / f"history_{number}.json").write_text(json.dumps(reply))
    (folder / "receiver.json").write_text('{"refresh": 1000, "lat": 48.1, "lon": 2.5}')
    (folder / "notes.txt").write_text("hello")
    assert same(reports_in(tmp_path / "run", folder / "history_3.json"), clean_states)
    assert len(Recording([folder], Counter()).skipped) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (pickle.dumps({}), "pickle, which is never opened"),
        (gzip.compress(pickle.dumps({})), "pickle"),
        (b"<html>Not found</html>", "begins b'<html>"),
        (b"x" * 100_000, "longer than the limit of 64 KiB"),
        (b'{"v":1,"icao24":"abcdef","step_s":15}\n', "holds forecasts"),
        (zipped({"xl/workbook.xml": b""}), "Excel workbook"),
        (tar({"notes": b"hello"}), "holds no recording"),
        (tar({"a": tar({"b": tar({"c": b"x"})})}), "nested only 2 deep"),
        (zipped({"a": b"hello"})[:-9], "archive cannot be read"),
        (zipped({"a": bytes(40 << 20)}), "expands to over 200 times"),
        (gzip.compress(b"1,5D4840D6F87407\n" * (3 << 20)), "expands to over 200 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recording_is_refused_by_name(saved, content, message):
    path = saved(content)
    with pytest.raises(GeoATFError, match=message) as refusal:
        reports_in(path)
    assert path.name in str(refusal.value)


def test_a_missing_file_fails_before_any_other_is_read(saved, sent, tmp_path):
    with pytest.raises(GeoATFError, match="gone: No such file"):
        read([saved(beast(sent)), tmp_path / "gone"], Counter())


@pytest.mark.parametrize("wrapper", ["gzip", "xz", "zstd", "weekly dump"])
def test_a_download_that_was_cut_short_is_an_error_not_a_short_recording(saved, sent, wrapper):
    content = WRAPPERS[wrapper](lines.encode(sent))
    with pytest.raises(GeoATFError, match=r"cut short|unexpected end"):
        reports_in(saved(content[: len(content) // 2]))


def test_an_oversize_json_document_is_refused(saved, table, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(GeoATFError, match="JSON document may be at most"):
        reports_in(saved(table.to_json()))
