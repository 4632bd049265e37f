"""What settings and messages need to know of records. Importing it loads no kernel."""

from typing import Literal

Format = Literal["auto", "json", "avro", "protobuf"]
Unwrap = Literal["otlp", "debezium"]

MAX_LABEL_LENGTH = 1024
