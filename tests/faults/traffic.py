"""A slow, steady stream of input, into which faults can mix records of their own."""

import itertools
import threading
import time

from tests.faults.modes import GROUPS, PARTITIONS
from tests.support.subscriber import Sender

ITEMS = ("tea", "jam", "egg", "oil", "rye", "fig", "ham", "gin")
DAY_MS = 86_400_000
ORDERS = 40
PAUSE = 0.3
JITTER_MS = 400
POISON = (
    b"{not json",
    b"\xff\xfe",
    b"",
    b"[" * 5000,
    b'{"items": "tea", "state": "paid"}',
    b'{"goods": ["tea"], "state": "paid"}',
    None,
)


def now_ms():
    return time.time_ns() // 1_000_000


class Traffic:
    """`visible_ms` maps each record's serial number to a time by which consumers could read it."""

    def __init__(self, bootstrap, topic, random):
        self.visible_ms = {}
        self._bootstrap = bootstrap
        self._sender = Sender(bootstrap, topic, **{"reconnect.backoff.max.ms": 1000})
        self._random = random
        self._serials = itertools.count()
        self._unconfirmed = []
        self._turn = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._flow, daemon=True)

    def start(self):
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def mark(self):
        """Send a record to each partition, and return the offsets after them."""
        with self._turn:
            self._send_round(self._sender)
            return self._confirm()

    def poison(self):
        """Unreadable records, a tombstone, and records dated a day early and a day late."""
        with self._turn:
            for value in POISON:
                self._send_bad(value)
            self._send_round(self._sender, at=now_ms() - DAY_MS)
            self._send_round(self._sender, at=now_ms() + DAY_MS)
            self._confirm()

    def one_bad_record(self):
        with self._turn:
            self._send_bad(POISON[0])
            self._confirm()

    def wide_basket(self):
        with self._turn:
            # An order of its own, or the lines that it joined could give more sets than a reply may hold.
            rare = [f"rare{number}" for number in range(9)]
            self._send_round(self._sender, items=rare, order=ORDERS, store=GROUPS[ORDERS % len(GROUPS)])
            self._confirm()

    def transactions(self):
        """Abort, commit and abort again, with ordinary records between those of each transaction."""
        config = {"transactional.id": f"{self._sender.topic}-traffic"}
        sender = Sender(self._bootstrap, self._sender.topic, **config)
        producer = sender.producer
        producer.init_transactions(120)
        for finish in (producer.abort_transaction, producer.commit_transaction, producer.abort_transaction):
            with self._turn:
                producer.begin_transaction()
                for each in (sender, self._sender, sender):
                    self._send_round(each)
                    each.flush()
                finish(120)
                self._confirm()

    def _flow(self):
        while not self._stopping.wait(PAUSE):
            self.mark()

    def _send_bad(self, value):
        self._sender.send(value, self._random.randrange(PARTITIONS), key=b"poison")

    def _send_round(self, sender, **fields):
        for partition in range(PARTITIONS):
            record = self._record() | fields
            self._unconfirmed.append(record["serial"])
            sender.send(record, partition)

    def _record(self):
        serial, random = next(self._serials), self._random
        # Orders overlap and some ids come back after the gap. Habits drift, so the change feed has news.
        order = (serial // 3 + random.randrange(4)) % ORDERS
        weights = [1 + (place + serial // 100) % len(ITEMS) for place in range(len(ITEMS))]
        return {
            "serial": serial,
            "items": random.choices(ITEMS, weights, k=random.randint(1, 4)),
            "store": GROUPS[order % len(GROUPS)],
            "order": order,
            "row": serial % 23 if serial % 4 else serial,  # an id's versions are in different rounds
            "state": random.choice(["paid"] * 5 + ["new"]),
            "at": now_ms() - random.randrange(JITTER_MS),
        }

    def _confirm(self):
        ends = self._sender.flush()
        self.visible_ms |= dict.fromkeys(self._unconfirmed, now_ms())
        self._unconfirmed.clear()
        return ends
