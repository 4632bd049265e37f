"""confluent-kafka's `consume()` in a loop that never looks at the records: the limit for any worker."""

import stopwatch
from confluent_kafka import Consumer

BATCH = 1000  # the stopwatch's counts are multiples of it

consumer = Consumer(
    {
        "bootstrap.servers": stopwatch.BOOTSTRAP,
        "group.id": stopwatch.GROUP,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "fetch.max.bytes": 64 << 10,
        "message.max.bytes": 1000,
        "queued.min.messages": 50_000,
        "fetch.queue.backoff.ms": 10,
    }
)
consumer.subscribe([stopwatch.TOPIC])
while True:
    stopwatch.count(None, len(consumer.consume(BATCH)))
