"""Options that several commands share."""

from typing import Annotated

import typer

from geoatf.ingest.command_options import Input as Input

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE[@TIME]...",
        help="Recordings. FILE@TEST_FROM or FILE@VAL_FROM,TEST_FROM gives one parts of its own.",
    ),
]
TestFrom = Annotated[str | None, typer.Option(metavar="TIME", help="Start of the test part: Unix seconds or ISO 8601.")]
ValFrom = Annotated[
    str | None, typer.Option(metavar="TIME", help="Validate on the flights from this time on, not on a random 12%.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the split, the first weights and the order of the windows.")]
