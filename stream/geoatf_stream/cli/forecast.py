"""`geoatf forecast`"""

from collections import Counter

import structlog

from geoatf.command_line import Device, loading
from geoatf.forecaster import DEFAULT_MODEL, MAX_AIRCRAFT, Forecaster
from geoatf.output import output_file
from geoatf_stream.cli.options import MaxAircraft, Model, Output
from geoatf_stream.cli.recordings import Files, Input, progress_bar, why_no_forecast

log = structlog.get_logger()


def forecast(
    files: Files,
    source: Input,
    output: Output = None,
    model: Model = DEFAULT_MODEL,
    device: Device = "auto",
    max_aircraft: MaxAircraft = MAX_AIRCRAFT,
) -> None:
    """Forecast from recordings, with no broker. Writes JSON lines to -o or stdout."""
    dropped: Counter[str] = Counter()
    with loading():
        recording = source.open(files, dropped)
    batches = source.select(recording, dropped)
    reports = forecasts = 0
    with output_file(output, recording.inputs) as file:
        with loading():
            forecaster = Forecaster(model, device=device, max_aircraft=max_aircraft)
        with progress_bar(recording, show=not file.isatty()) as advance:
            for batch in batches:
                if messages := forecaster.update(batch).to_json():
                    file.write(b"\n".join([*messages, b""]))
                    file.flush()
                reports, forecasts = reports + len(batch), forecasts + len(messages)
                advance(batch)
    log.info("done", forecasts=forecasts, reports=reports, dropped=dict(dropped + forecaster.dropped))
    if not forecasts:
        log.warning("no forecast", why=why_no_forecast(forecaster, dropped, reports))
