"""Every metric that the worker exports. Only with --series does a label hold text from records."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)
_ITEMSET = ("analysis", "partition", "group", "items")
_PARTITION = ("analysis", "build", "topic", "partition")

RECORDS = Counter(
    "maxset_records_total",
    "Input records: accepted, rejected, filtered or tombstone",
    ["analysis", "outcome"],
)
REJECTED = Counter(
    "maxset_rejected_total", "Rejected records, late and future ones among them", ["analysis", "reason"]
)
ASSUMED_TIMES = Counter(
    "maxset_assumed_times_total", "Records with no time at --time, or no zone in it", ["assumed"]
)
LOST_OFFSETS = Counter("maxset_lost_offsets_total", "Offsets that Kafka deleted before they were read")
LAG = Gauge("maxset_lag_records", "Offsets between the worker and the end of a partition", _PARTITION)
WINDOW_BASKETS = Gauge("maxset_window_baskets", "Baskets held; partition `all` is the union", _PARTITION)
WINDOW_BYTES = Gauge("maxset_window_bytes", "Memory that a window has allocated", _PARTITION)
LEFT_OUT = Gauge(
    "maxset_left_out_baskets", "Baskets that partitions hold and the topic's window does not", ["analysis"]
)
UNMATCHED_PATHS = Gauge("maxset_unmatched_paths", "Paths of the settings that no record has had", _PARTITION)
GROUPS = Gauge("maxset_groups", "Groups that have a window", _PARTITION)
OPEN_LINES = Gauge("maxset_open_lines", "Lines in baskets that have not closed", _PARTITION)
PARTITIONS = Gauge("maxset_partitions", "Partitions that this worker owns")
PENDING = Gauge(
    "maxset_pending_settings", "1 while this worker's own settings wait, by what for", ["awaiting"]
)
SNAPSHOTS = Counter(
    "maxset_snapshots_total", "Snapshots made, by timer or request", ["analysis", "scope", "trigger"]
)
INCOMPLETE = Counter(
    "maxset_incomplete_snapshots_total", "Snapshots that were cut or lack input", ["analysis", "cause"]
)
SNAPSHOT_AGE = Gauge(
    "maxset_snapshot_age_seconds", "Time since the timer last finished a round", ["analysis"]
)
MINING_SECONDS = Histogram(
    "maxset_mining_seconds", "Time to make a snapshot", ["analysis", "scope"], buckets=_SECONDS
)
REFUSED_REQUESTS = Counter("maxset_refused_requests_total", "Requests answered with an error")
CHANGES = Counter("maxset_changes_total", "Messages of the change feed", ["analysis"])
COMPANIONS = Counter("maxset_companions_sent_total", "Records of the companions topic", ["analysis"])
OPEN_INCIDENTS = Gauge("maxset_open_incidents", "Windows that have an open incident", ["analysis"])
INCIDENT = Gauge("maxset_incident", "1 for each cause of an open incident, with --series", _ITEMSET)
NAMED_COUNT = Gauge(
    "maxset_named_count", "The count of an itemset that --count names, with --series", _ITEMSET
)
COMMIT_SECONDS = Histogram("maxset_commit_seconds", "Time to commit a transaction", buckets=_SECONDS)
RESTORE_SECONDS = Histogram("maxset_restore_seconds", "Time to load assigned windows", buckets=_SECONDS)
REJOINS = Counter("maxset_rejoins_total", "Times the worker dropped its windows and joined the group again")
REGISTRY_WAITS = Counter("maxset_registry_waits_total", "Times input was held for the Schema Registry")

PER_PARTITION = (LAG, WINDOW_BASKETS, WINDOW_BYTES, GROUPS, OPEN_LINES, UNMATCHED_PATHS)
