"""Logs go to stderr: as JSON, or readable on a terminal."""

import logging
import sys

import structlog


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a live display stands in for stderr to keep logs above itself.
        print(self.format(record), file=sys.stderr, flush=True)


def configure(level: str = "info", form: str = "auto") -> None:
    readable = form == "text" or (form == "auto" and sys.stderr.isatty())
    stamp: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable),
        structlog.processors.format_exc_info,  # a plain traceback: one with local variables could show a secret
    ]
    console = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
    )
    handler = _Stderr()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=console if readable else structlog.processors.JSONRenderer(), foreign_pre_chain=stamp
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    structlog.configure(
        processors=[*stamp, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    # aiokafka logs every retry, ten a second in an outage. Its own debug level prints whole requests.
    aiokafka = logging.getLogger("aiokafka")
    aiokafka.setLevel(logging.INFO)
    aiokafka.addHandler(logging.NullHandler())
    aiokafka.propagate = level == "debug"
    for chatty in ("numba", "asyncio", "aiohttp.access"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
