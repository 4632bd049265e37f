"""All the stores that one worker runs, fed from one consumer. Like a pipeline, it has no Kafka or clock."""
