"""Keep Redis equal to a companions topic. Needs confluent-kafka and redis.

python companions_to_redis.py localhost:9092 maxset.companions redis://localhost:6379
"""

import sys

from confluent_kafka import Consumer, KafkaException
from redis import Redis

bootstrap, topic, url = sys.argv[1:]
store = Redis.from_url(url)
consumer = Consumer(
    {
        "bootstrap.servers": bootstrap,
        "group.id": f"{topic}.redis",
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
consumer.subscribe([topic])
try:
    while True:
        writes = store.pipeline()
        for message in consumer.consume(1000, 1):
            if message.error():
                raise KafkaException(message.error())
            key = b"companions:" + message.key()
            if message.value() is None:
                writes.delete(key)
            else:
                writes.set(key, message.value())
        if writes.execute():
            consumer.commit(asynchronous=False)  # only what Redis has
finally:
    consumer.close()
