"""The HTTP API: the present state of the sky, kept from Kafka, as JSON, GeoJSON and server-sent events."""
