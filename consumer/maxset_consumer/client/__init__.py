"""What a subscriber does: keep the latest snapshot, ask for one now, or follow all that is published."""

from maxset_consumer.client.asking import NoAnswer, RequestFailed, ask
from maxset_consumer.client.feed import ChangeFeed, SnapshotFeed
from maxset_consumer.client.subscription import StaleSnapshot, Subscription
from maxset_topics.messages import key_of

__all__ = [
    "ChangeFeed",
    "NoAnswer",
    "RequestFailed",
    "SnapshotFeed",
    "StaleSnapshot",
    "Subscription",
    "ask",
    "key_of",
]
