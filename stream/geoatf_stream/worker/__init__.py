"""The worker behind `geoatf serve`."""
