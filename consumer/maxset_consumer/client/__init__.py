"""What a subscriber does: ask for snapshots now, or follow those that the timer publishes."""

from maxset_consumer.client.asking import NoAnswer, RequestFailed, ask
from maxset_consumer.client.feed import ChangeFeed, SnapshotFeed
from maxset_topics.messages import key_of

__all__ = ["ChangeFeed", "NoAnswer", "RequestFailed", "SnapshotFeed", "ask", "key_of"]
