"""`geoatf alerts`"""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import structlog
import typer

from geoatf.conflicts.areas import read_areas
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.output import output_file
from geoatf_stream.cli.options import Output, Start
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import on_stop_signal, until_first

_rule = partial(typer.Option, rich_help_panel="Conflicts")


def alerts(
    kafka: Kafka,
    source: Annotated[
        Path | None,
        typer.Option("--from", dir_okay=False, help="Read forecasts from this file (- is stdin), not Kafka."),
    ] = None,
    output: Output = None,
    start: Start = "earliest",
    threshold: Annotated[float, _rule(help="Least probability that raises an alert.")] = Rules.threshold,
    en_route_nm: Annotated[float, _rule(help="Horizontal minimum.")] = Rules.en_route_nm,
    terminal_nm: Annotated[float, _rule(help="Horizontal minimum when both are below FL100.")] = Rules.terminal_nm,
    vertical_ft: Annotated[float, _rule(help="Vertical minimum. It doubles above FL410.")] = Rules.vertical_ft,
    look_ahead_s: Annotated[float, _rule(help="How far ahead to look, up to 240.")] = Rules.look_ahead_s,
    floor_ft: Annotated[float, _rule(help="Ignore aircraft below this height over an airfield.")] = Rules.floor_ft,
    ignore: Annotated[Path | None, _rule(help="GeoJSON file of areas in which nothing is a conflict.")] = None,
) -> None:
    """Turn forecasts into alerts of lost separation. Not certified for separating aircraft."""
    areas = read_areas(ignore) if ignore else ()
    rules = Rules(threshold, en_route_nm, terminal_nm, vertical_ft, look_ahead_s, floor_ft, areas)
    if source:
        _from_file(source, output, rules)
    elif output:
        raise GeoATFError("-o goes with --from. To save the alerts on Kafka, run `geoatf tail alerts`")
    else:
        asyncio.run(_from_kafka(kafka, rules, start))


async def _from_kafka(kafka: Kafka, rules: Rules, start: str) -> None:
    from geoatf_stream.alerts import AlertService

    service, stopping = AlertService(kafka, rules, start), asyncio.Event()
    on_stop_signal(stopping.set)
    await until_first(service.run(), service.summarise(), stopping.wait())


def _from_file(source: Path, output: Path | None, rules: Rules) -> None:
    from geoatf.conflicts.monitor import Monitor
    from geoatf.conflicts.recorded import all_alerts, read_paths

    monitor, count = Monitor(rules), 0
    with output_file(output, [source]) as file:
        paths = read_paths(source, monitor)
        for alert in all_alerts(paths, monitor):
            file.write(msgspec.json.encode(alert) + b"\n")
            count += alert.state == "new"
    structlog.get_logger().info("done", forecasts=len(paths), alerts=count, dropped=dict(monitor.dropped))
