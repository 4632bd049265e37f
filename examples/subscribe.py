"""Print the leading itemsets of each whole-topic snapshot. Needs only confluent-kafka.

python subscribe.py localhost:9092 maxset.results
"""

import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

bootstrap, topic = sys.argv[1:]
consumer = Consumer(
    {
        "bootstrap.servers": bootstrap,
        "group.id": f"{topic}.example",  # never the worker's name, which is the worker's group
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
# With no group to rejoin and no offsets to resume from, each run starts with what the topic still holds.
found = consumer.list_topics(topic, timeout=30).topics[topic]
if found.error:
    raise KafkaException(found.error)
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in found.partitions])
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
