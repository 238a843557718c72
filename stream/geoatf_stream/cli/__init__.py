"""One module for each `geoatf` command. A module imports what is slow to load inside its command."""
