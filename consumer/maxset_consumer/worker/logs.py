"""Logs as JSON lines on standard error, from our code and from the libraries."""

import logging
import time

import structlog
from structlog.typing import Processor

_REPEAT_SECONDS = 10


class _Throttle(logging.Filter):
    """In an outage each of librdkafka's clients reports each attempt. One line of a kind is enough."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno <= logging.DEBUG:
            return True
        kind, now = record.getMessage().partition(" ")[0], time.monotonic()
        if now < self._quiet_until.get(kind, 0):
            return False
        self._quiet_until[kind] = now + _REPEAT_SECONDS
        return True


def set_up(level: str) -> None:
    stamps: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamps, structlog.stdlib.add_logger_name],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    # Other libraries' debug lines may hold payloads or credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("mode.timers").setLevel(logging.ERROR)  # ticks are meant to wait for a busy agent
    logging.getLogger("kafka").addFilter(_Throttle())
    for name in ("maxset_consumer", "kafka"):
        logging.getLogger(name).setLevel(level.upper())
