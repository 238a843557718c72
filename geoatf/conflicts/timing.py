"""The spans of time that alerts rest on. Each is measured on an aircraft's own clock, or on the host's."""

STANDS_S = 45.0  # how long a forecast stands without a newer one
MAX_LAG_S = 600.0  # a forecast further behind than this is not late, but of another flight
