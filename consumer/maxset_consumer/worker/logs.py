"""Logs as JSON lines on standard error, from our code and from the libraries."""

import logging

import structlog
from structlog.typing import Processor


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
    for name in ("maxset_consumer", "kafka"):
        logging.getLogger(name).setLevel(level.upper())
