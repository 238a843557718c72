"""`python -m stream` is the `geoatf` command."""

from geoatf_stream.cli.main import main

main()
