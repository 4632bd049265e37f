"""From records to snapshots, with no Kafka, clock or thread: a driver feeds it and tells it the time."""
