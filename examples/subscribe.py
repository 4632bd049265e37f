"""Print the leading itemsets of each whole-topic snapshot. Needs only confluent-kafka.

python subscribe.py localhost:9092 maxset.results
"""

import json
import sys

from confluent_kafka import Consumer, KafkaException

bootstrap, topic = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": bootstrap,
        "group.id": f"{topic}.example",  # never the worker's name, which is the worker's group
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
    }
)
consumer.subscribe([topic])
try:
    while True:
        message = consumer.poll(1)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        # This key marks the first part of a timer's snapshot, which holds the most frequent itemsets.
        if message.key() == b"topic" and message.value():
            snapshot = json.loads(message.value())
            print(snapshot["baskets"], "baskets", "" if snapshot["complete"] else "(incomplete)")
            for itemset in snapshot["itemsets"][:5]:
                print(" ", itemset["count"], itemset["items"], flush=True)
finally:
    consumer.close()
