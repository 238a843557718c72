"""The `geoatf` command: it moves batches between Kafka, receivers, HTTP and the library."""
