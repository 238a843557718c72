"""The `geoatf-lab` command."""

import sys

import structlog

from geoatf import command_line
from geoatf_lab.commands.compare import compare
from geoatf_lab.commands.encounters import encounters
from geoatf_lab.commands.evaluate import evaluate
from geoatf_lab.commands.train import train
from geoatf_lab.commands.trajair import trajair


def main(args: list[str] | None = None) -> None:
    structlog.reset_defaults()
    structlog.configure(logger_factory=lambda: structlog.PrintLogger(sys.stderr))
    app = command_line.application(help="Train and measure GeoATF's models on recordings.")
    for command in (train, evaluate, compare, encounters, trajair):
        app.command()(command_line.flatten(command))
    command_line.run(command_line.with_variables(app), "geoatf-lab", args)
