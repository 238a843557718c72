"""The whole system in one process, on the embedded broker."""
