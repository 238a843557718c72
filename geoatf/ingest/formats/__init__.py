"""One module for each format, and the parts that they share. `ingest.parser` chooses among them."""
