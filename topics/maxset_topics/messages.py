"""The JSON messages that users read and write: requests, and all that workers publish."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs
lazy import pandas as pd

from maxset.query import Kind, Ranking
from maxset_topics.records.formats import MAX_LABEL_LENGTH

type Version = Literal[1]
type Scope = Literal["partition", "topic", "group"]
type Count = int | float  # a fraction only in a damped window
type Duration = float | Annotated[str, Meta(max_length=40)]  # seconds, or such as 15m
type Items = tuple[str, ...]
type Partition = int | str  # its number, or TOPIC/NUMBER where an analysis reads several topics
type Name = Annotated[str, Meta(max_length=249)]
type RequestId = Annotated[str, Meta(min_length=1, max_length=200)]

MAX_REQUEST_BYTES = 256_000
SAFE_MESSAGE_BYTES = 900_000  # within the limit that Kafka has by default


class Question(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What to compute from a window. A null field takes the worker's own setting."""

    kind: Kind | None = None
    min_support: float | None = None
    min_count: int | None = None
    top: int | None = None
    min_size: int | None = None
    max_size: int | None = None
    containing: Items | None = None
    exclude: Items | None = None
    rules: bool | None = None
    min_confidence: float | None = None
    min_lift: float | None = None
    consequent: Items | None = None
    max_rules: int | None = None
    count: Annotated[tuple[Items, ...], Meta(max_length=1000)] | None = None
    validity: bool | None = None
    explain: str | tuple[str, ...] | None = None
    trending: bool | None = None
    max_explanations: int | None = None
    baseline: Duration | None = None
    baseline_offset: Duration | None = None
    half_life: Duration | None = None
    companions: int | None = None
    cart: Annotated[Items, Meta(max_length=1000)] | None = None
    rank_by: Ranking | None = None
    timeout: float | None = None
    max_itemsets: int | None = None


class Request(Question, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Asks for snapshots now. The replies, or an error, go to the results topic under `request_id`."""

    version: Version = 1
    request_id: RequestId
    analysis: Name | None = None
    window: Name | Annotated[int, Meta(ge=1)] | None = None
    scope: Scope | None = None
    partition: Annotated[int, Meta(ge=0)] | Annotated[str, Meta(max_length=260)] | None = None
    group: Annotated[str, Meta(max_length=MAX_LABEL_LENGTH)] | None = None


class Span(Struct, frozen=True):
    """The offsets of one input partition from `first` up to, but not including, `next`."""

    first: int
    next: int


class Gap(Struct, frozen=True):
    """Input that Kafka deleted before it was read. All of it was written by `noticed_ms`."""

    partition: Partition
    first: int
    next: int
    noticed_ms: int


class TimeBounds(Struct, frozen=True):
    """A time window holds the baskets later than `after_ms`, which is one window before `clock_ms`."""

    after_ms: int
    clock_ms: int


class Reply(Struct, frozen=True):
    """A request is answered by `shards` shards. This is snapshot `index` of the `count` from `shard`."""

    shard: int
    shards: int
    index: int
    count: int


class Itemset(Struct, frozen=True, omit_defaults=True, gc=False):
    """Items that occur together in `count` baskets."""

    items: Items
    count: Count
    support: float
    boundary: int | float | None = None
    valid_for: int | float | None = None
    baseline_count: Count | None = None
    value: Decimal | None = None


class Rule(Struct, frozen=True, gc=False):
    """Baskets with the antecedent tend to hold the consequent. A null conviction is unbounded."""

    antecedent: Items
    consequent: Items
    count: Count
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None


class BaselineBounds(Struct, frozen=True):
    """The baseline has the baskets later than `after_ms`, up to `until_ms`."""

    after_ms: int
    until_ms: int
    baskets: Count


class Example(Struct, frozen=True):
    """Where a record is. In a file, the offset is its line."""

    partition: Partition
    offset: int


class Explanation(Struct, frozen=True):
    """Of the `baskets` that hold these items, `matching` meet the condition, where `expected` would."""

    items: Items
    primary: bool
    score: float
    matching: Count
    baskets: Count
    baseline_matching: Count | None
    baseline_baskets: Count | None
    expected: float
    share: float
    examples: list[Example]


class Explained(Struct, frozen=True):
    """The same figures for all baskets. `general` is a rise in which no combination stands out."""

    matching: Count
    baskets: Count
    baseline_matching: Count | None
    baseline_baskets: Count | None
    expected: float | None
    general: bool
    restating: Items


type IncidentChange = Literal["opened", "changed", "ended"]


class IncidentNote(Struct, frozen=True):
    """The window's incident. `change` is what this snapshot has found of it, if anything."""

    opened_ms: int
    causes: tuple[Items, ...]
    change: IncidentChange | None = None
    previous: tuple[Items, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.change != "ended"


class Companion(Struct, frozen=True, omit_defaults=True, gc=False):
    """`count` baskets hold both items. `score` is what the list is ranked by."""

    item: str
    count: Count
    confidence: float
    lift: float
    score: float
    value: Decimal | None = None


class ItemCompanions(Struct, frozen=True):
    """An item that is in `count` of the window's `baskets`, and its companions, best first."""

    item: str
    count: Count
    baskets: Count
    companions: list[Companion]


class KeyedCompanions(ItemCompanions, frozen=True, kw_only=True):
    """The companions of one item in one window. A tombstone says that the item has left the window."""

    version: Version = 1
    analysis: str | None = None
    partition: str | None = None
    group: str | None = None


class Suggestion(Companion, frozen=True, kw_only=True):
    """`given_count` baskets hold `at_least` of the cart's items `given`, and `count` of them hold `item`."""

    given: Items
    at_least: int
    given_count: Count


type ListName = Literal["itemsets", "rules", "counts", "explanations", "companions", "suggestions"]
ROW_TYPES: dict[ListName, type[Struct]] = {
    "itemsets": Itemset,
    "rules": Rule,
    "counts": Itemset,
    "explanations": Explanation,
    "companions": ItemCompanions,
    "suggestions": Suggestion,
}


class Snapshot(Struct, kw_only=True, tag="snapshot"):
    """The itemsets of one window. Messages that share an `id` are parts: join their lists in order."""

    version: Version = 1
    id: str = ""
    part: int = 0
    parts: int = 1
    time_ms: int = 0
    analysis: str | UnsetType = UNSET
    build: int | UnsetType = UNSET
    window: str | UnsetType = UNSET
    topic: str | None = None
    scope: Scope
    partition: Partition | None = None
    group: str | None = None
    kind: Kind = "maximal"
    request_id: str | None = None
    reply: Reply | None = None
    question: Question = field(default_factory=Question)
    baskets: Count = 0
    min_count: Count = 1
    complete: bool = True
    limit: str | None = None
    rules_found: int | None = None
    loading: bool = False
    missing_partitions: list[Partition] = []
    gaps: list[Gap] = []
    offsets: dict[Partition, Span] = {}
    lag: int = 0
    left_out: dict[Partition, int] = {}
    time_bounds: TimeBounds | None = None
    closed_before_ms: int | None = None
    baseline: BaselineBounds | UnsetType = UNSET
    explained: Explained | UnsetType = UNSET
    incident: IncidentNote | UnsetType = UNSET
    explanations: list[Explanation] | UnsetType = UNSET
    companions: list[ItemCompanions] | UnsetType = UNSET
    suggestions: list[Suggestion] | UnsetType = UNSET
    unknown_items: Items | UnsetType = UNSET
    itemsets: list[Itemset] = []
    rules: list[Rule] = []
    counts: list[Itemset] = []

    def __post_init__(self) -> None:
        self.offsets, self.left_out = _with_numbers(self.offsets), _with_numbers(self.left_out)

    def to_pandas(self, name: ListName = "itemsets") -> pd.DataFrame:
        """One of its lists, with a column for each field that any row has. Needs pandas."""
        rows, columns = [*map(structs.astuple, getattr(self, name) or [])], ROW_TYPES[name].__struct_fields__
        if name == "companions":  # a row for each companion
            columns = ("item", "item_count", "rank", "companion", *Companion.__struct_fields__[1:])
            rows = [
                (each.item, each.count, rank, *structs.astuple(companion))
                for each in self.companions or ()
                for rank, companion in enumerate(each.companions, 1)
            ]
        frame = pd.DataFrame(rows, columns=columns)
        return frame.dropna(axis="columns", how="all") if rows else frame

    @property
    def lacks(self) -> str | None:
        """Why the window does not hold all that it should, if it does not."""
        causes = {"gap": self.gaps, "missing_partition": self.missing_partitions, "loading": self.loading}
        return next((cause for cause, present in causes.items() if present), None)


class Status(Struct, kw_only=True):
    """A shard's sign of life, sent every `every_ms`. Its snapshots were up to date at `published_ms`."""

    version: Version = 1
    time_ms: int
    every_ms: int
    published_ms: int | None
    analysis: str | UnsetType = UNSET
    topic: str | None
    shard: int
    shards: int
    baskets: int
    groups: int
    lag: int
    loading: bool
    window: str | UnsetType = UNSET
    scopes: tuple[Scope, ...] | UnsetType = UNSET


class Failure(Struct, kw_only=True, tag="error"):
    """Why a request was not answered."""

    version: Version = 1
    request_id: str
    error: str


class Change(Struct, kw_only=True):
    """An itemset that became frequent, stopped being so, or rose or fell sharply.

    `old_count` is null for a set that was infrequent before a restart.
    """

    version: Version = 1
    time_ms: int
    analysis: str | UnsetType = UNSET
    scope: Scope
    partition: Partition | None = None
    group: str | None = None
    snapshot_id: str
    change: Literal["appeared", "disappeared", "rose", "fell"]
    items: Items
    old_count: Count | None
    new_count: Count
    old_baskets: Count
    new_baskets: Count


class Incident(Struct, kw_only=True, tag="incident"):
    """An incident has opened, changed its cause or ended. Its window and `opened_ms` identify it."""

    version: Version = 1
    time_ms: int
    analysis: str | UnsetType = UNSET
    scope: Scope
    partition: Partition | None = None
    group: str | None = None
    snapshot_id: str
    change: IncidentChange
    opened_ms: int
    causes: tuple[Items, ...]
    previous: tuple[Items, ...]
    explanations: list[Explanation]


class Rejected(Struct, kw_only=True):
    """An input record that did not become a basket. Its key and value are base64, cut if `truncated`."""

    version: Version = 1
    reason: str
    detail: str
    analyses: tuple[str, ...] | UnsetType = UNSET
    build: int | UnsetType = UNSET
    topic: str
    partition: int
    offset: int
    key: bytes | None = None
    value: bytes | None = None
    truncated: bool = False


def analysis_prefix(analysis: str | UnsetType | None) -> str:
    """What the record keys of a named analysis start with."""
    return f"analysis/{analysis}/" if analysis else ""


def prefix_of(key: str) -> str:
    kind, _, rest = key.partition("/")
    return analysis_prefix(rest.partition("/")[0] if kind == "analysis" else None)


def subject_key(scope: Scope, partition: Partition | None, group: str | None) -> str:
    """A window's name within its analysis: `topic`, `partition/2` or `group/Leeds`."""
    return {"topic": "topic", "partition": f"partition/{partition}", "group": f"group/{group or ''}"}[scope]


def key_of(message: Snapshot | Change | Incident) -> str:
    """The record key of a window's snapshots and changes."""
    return analysis_prefix(message.analysis) + subject_key(message.scope, message.partition, message.group)


def _with_numbers[Value](keyed: dict[Partition, Value]) -> dict[Partition, Value]:
    """JSON spells every key as text."""
    first = next(iter(keyed), None)
    is_spelt = isinstance(first, str) and first.isdecimal()
    return {int(key): value for key, value in keyed.items()} if is_spelt else keyed
