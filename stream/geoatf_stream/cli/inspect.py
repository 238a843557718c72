"""`geoatf inspect`"""

from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
import typer

from geoatf.forecaster import DEAD_RECKONING, Forecaster
from geoatf.offline import why_no_forecast
from geoatf.reports import address_text
from geoatf.tracking.trails import samples
from geoatf_stream.cli.recordings import Files, Input, progress_bar, time_text

if TYPE_CHECKING:
    from geoatf.ingest.recording import Recording

_LISTED = 10


def inspect(
    files: Files, source: Input, as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
) -> None:
    """Say what recordings hold: format, units, time span, aircraft, and what would be dropped."""
    dropped: Counter[str] = Counter()
    facts = _gather(source.open(files, dropped), source, dropped)
    typer.echo(msgspec.json.encode(facts) if as_json else "\n".join(map(_printable, _lines(facts))))


def _gather(recording: "Recording", source: Input, dropped: Counter[str]) -> dict[str, Any]:
    from geoatf.ingest.recording import NothingUsableError

    tracker = Forecaster(DEAD_RECKONING, device="cpu")
    forecasts: Counter[int] = Counter()
    callsigns: dict[int, bytes] = {}
    heard: set[int] = set()
    spans, corners, reports, why = [], [], 0, None
    try:
        with progress_bar(recording) as advance:
            for batch in source.select(recording, dropped):
                trails = tracker.track(batch)
                fixes = samples(trails.compress(trails["ready"]))
                forecasts.update(fixes["address"].tolist())
                callsigns.update(fixes[["address", "callsign"]].compress(fixes["callsign"] != b"").tolist())
                heard.update(np.unique(batch["address"]).tolist())
                spans += [int(batch["time_ms"].min()), int(batch["time_ms"].max())]
                corners += [(end(fixes["lon"]), end(fixes["lat"])) for end in (np.min, np.max) if len(fixes)]
                reports += len(batch)
                advance(batch)
    except NothingUsableError as error:
        why = str(error)
    return {
        "files": [
            {"name": file.name, "format": file.format.name, **{key: text for key, text in file.found.items() if text}}
            for file in recording.sources
        ],
        "skipped": recording.skipped,
        "first_time": min(spans) / 1000 if spans else None,
        "last_time": max(spans) / 1000 if spans else None,
        "bbox": np.round([*np.min(corners, 0), *np.max(corners, 0)], 2).tolist() if corners else None,
        "reports": reports,
        "addresses": len(heard),
        "aircraft": [
            {"icao24": address_text(address), "callsign": callsigns.get(address, b"").decode().strip(), "forecasts": n}
            for address, n in forecasts.most_common()
        ],
        "forecasts": forecasts.total(),
        "why_no_forecast": None if forecasts else why or why_no_forecast(tracker, dropped, reports),
        "dropped": dict((dropped + tracker.dropped).most_common()),
    }


def _lines(facts: dict[str, Any]) -> list[str]:
    from geoatf.ingest.reasons import REASONS

    lines = []
    for file in facts["files"][:_LISTED]:
        lines += [file["name"], *(f"  {key:<13}{text}" for key, text in file.items() if key != "name")]
    if len(facts["files"]) > _LISTED:
        lines.append(f"and {len(facts['files']) - _LISTED:,} more files")
    rows = {"reports": f"{facts['reports']:,}"}
    if facts["reports"]:
        first_s, last_s = facts["first_time"], facts["last_time"]
        span = f"{time_text(first_s * 1000)} to {time_text(last_s * 1000)}"
        rows["time span"] = f"{span} ({timedelta(seconds=round(last_s - first_s))})"
    if facts["bbox"]:
        rows["area"] = f"{','.join(map(str, facts['bbox']))} (west, south, east, north)"
    named = [f"{plane['icao24']} {plane['callsign']}".strip() for plane in facts["aircraft"]]
    rows["aircraft"] = f"{facts['addresses']:,} heard, {len(named):,} with forecasts"
    if named:
        rows["aircraft"] += f": {', '.join(named[:5])}{', ...' if len(named) > 5 else ''}"
    rows["forecasts"] = f"{facts['forecasts']:,}" if facts["forecasts"] else f"none: {facts['why_no_forecast']}"
    lines += ["", *(f"{name:<15}{text}" for name, text in rows.items())]
    if facts["dropped"]:
        lines += ["", "dropped"]
        lines += [f"{count:>13,}  {why:<20}{REASONS.get(why, '')}" for why, count in facts["dropped"].items()]
    return lines


def _printable(line: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
