"""Ask the workers what goes with an item, using maxset's own client.

python ask.py localhost:9092 maxset bread
"""

import sys
import uuid

from maxset_consumer.client import ask
from maxset_consumer.connection import Connection
from maxset_consumer.settings import ConnectionSettings
from maxset_topics.messages import Request

bootstrap, name, item = sys.argv[1:]
connection = Connection(ConnectionSettings(bootstrap=bootstrap, name=name))
request = Request(request_id=uuid.uuid4().hex, kind="closed", top=5, min_size=2, containing=(item,))
for snapshot in ask(connection, request, wait=30):
    for itemset in snapshot.itemsets:
        print(itemset.count, itemset.items)
