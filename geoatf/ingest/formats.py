"""The formats that can be read, and how a file's first bytes choose among them."""

from geoatf.ingest import beast, delimited, documents, parquet, sbs, text
from geoatf.ingest.lines import MAX_LINE_BYTES
from geoatf.ingest.source import Format, UnknownFormatError

FORMATS = (
    Format("Parquet", parquet.recognises, parquet.read),
    Format("Beast binary", beast.recognises, beast.read, by_arrival=True, receiver_clock=True),
    Format("AVR", text.recognises_avr, text.read_avr, by_arrival=True, receiver_clock=True),
    Format("jet1090 JSON lines", text.recognises_jet1090, text.read, by_arrival=True),
    Format("JSON lines", documents.recognises_lines, documents.read_lines),
    Format("JSON", documents.recognises, documents.read),
    Format("SBS (BaseStation)", sbs.recognises, sbs.read, by_arrival=True),
    Format("CSV", delimited.recognises, delimited.read),
    Format("time and hex", text.recognises, text.read, by_arrival=True),
)


def recognise(head: bytes) -> Format:
    for candidate in FORMATS:
        if candidate.recognises(head):
            return candidate
    delimited.refuse_near_miss(head)
    raise UnknownFormatError(_why_not(head))


def _why_not(head: bytes) -> str:
    if not head.strip():
        return "it is empty"
    if head[0] == 0x80 and head[1:2] in b"\x02\x03\x04\x05":
        return "it is a pickle, which is never opened since it can run code; save it with `.to_parquet()`"
    if head.startswith(b"Obj\x01"):
        return "it is Avro; take the CSV of the same hour"
    if head[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "it is UTF-16 text; save it as UTF-8"
    if len(head[: MAX_LINE_BYTES + 1].splitlines()[0]) > MAX_LINE_BYTES:
        return f"its first line is longer than the limit of {MAX_LINE_BYTES // 1024} KiB"
    names = ", ".join(candidate.name for candidate in FORMATS)
    return f"it begins {head[:40]!r}, which is not ADS-B in any of these forms: {names}"
