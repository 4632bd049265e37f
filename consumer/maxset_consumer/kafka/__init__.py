"""The Kafka clients that drive the pipeline: reading records, state and requests, and committing."""
