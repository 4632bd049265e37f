from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.kafka import create_topic, quiet


def test_the_real_broker_hides_aborted_records(real_bootstrap, name):
    """The tests of exactly-once delivery mean nothing on a broker that does not."""
    create_topic(real_bootstrap, name, 1)
    producer = Producer({**quiet(real_bootstrap), "transactional.id": name})
    producer.init_transactions(60)
    for value, end in [(b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(name, value)
        producer.flush(30)
        end(30)

    with Consumer({**quiet(real_bootstrap), "group.id": name}) as consumer:
        consumer.assign([TopicPartition(name, 0, 0)])
        assert consumer.poll(30).value() == b"kept"
