"""What to mine, and the switch that stops it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np

from maxset.errors import MaxsetError

Kind = Literal["maximal", "closed", "frequent", "minimal_infrequent"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Ranking = Literal["llr", "count", "confidence", "lift", "value"]
RANKINGS: tuple[Ranking, ...] = ("llr", "count", "confidence", "lift")  # those that need no values
ItemsetRanking = Literal["count", "value"]
_ITEMSET_RANKINGS = get_args(ItemsetRanking)
DEFAULT_CONFIDENCE = 0.5
MAX_THREADS = 256
MAX_EXPLANATIONS = 1000
MAX_EXPLANATION_SIZE = 8
MAX_COMPANIONS = 1000
MAX_NUMBER = 2**62  # kernels count in 64 bits
_fraction = lru_cache(16)(Fraction)


class QueryError(MaxsetError, ValueError):
    """A query that has no meaning."""


class Cancelled(MaxsetError):
    """The search was stopped through its `Cancel`."""


class Cancel:
    """A switch that any thread may set, and that running kernels see."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)

    def set(self) -> None:
        self.flag[0] = 1

    def is_set(self) -> bool:
        return bool(self.flag[0])


@dataclass(frozen=True)
class Query:
    """Which itemsets to find, and the limits on finding them.

    >>> Query(min_support=0.07).threshold(100)
    7
    """

    kind: Kind = "maximal"
    min_support: float | None = None
    min_count: int | None = None
    top: int | None = None
    min_size: int = 1
    max_size: int | None = None
    containing: tuple[str, ...] = ()
    threads: int | None = None
    timeout: float | None = None
    max_itemsets: int = 10_000_000
    exclude: tuple[str, ...] = ()
    rank_by: ItemsetRanking = "count"

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """A query from a user's fields, where None means "not given". `top` alone asks for closed sets."""
        given = {name: value for name, value in fields.items() if value is not None}
        if unknown := sorted(fields.keys() - cls.__dataclass_fields__.keys()):
            raise QueryError(f"a query has no {unknown[0]!r}; it has {', '.join(cls.__dataclass_fields__)}")
        if "top" in given and not given.keys() & {"min_support", "min_count"}:
            given.setdefault("kind", "closed")
        return cls(**given)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise QueryError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.rank_by not in _ITEMSET_RANKINGS:
            raise QueryError(f"itemsets are ranked by count or value, not by {self.rank_by!r}")
        for name in ("min_count", "top", "min_size", "max_size", "threads", "max_itemsets"):
            value = getattr(self, name)
            if value is not None or name in ("min_size", "max_itemsets"):
                check_whole(name, value, MAX_THREADS if name == "threads" else MAX_NUMBER)
                object.__setattr__(self, name, int(value))
        if self.max_size is not None and self.max_size < self.min_size:
            raise QueryError(f"max_size ({self.max_size}) is below min_size ({self.min_size})")
        _check_timeout(self.timeout)
        self._check_threshold()
        for name in ("containing", "exclude"):
            object.__setattr__(self, name, _item_names(name, getattr(self, name)))
        if both := set(self.containing) & set(self.exclude):
            raise QueryError(f"{min(both)!r} is in both containing and exclude")

    def _check_threshold(self) -> None:
        support = self.min_support
        if support is not None and self.min_count is not None:
            raise QueryError("give min_support or min_count, not both")
        if support is not None and not (_is_number(support) and 0 < support <= 1):
            raise QueryError(f"min_support must be above 0 and at most 1 (0.05 is 5%), not {support!r}")
        if support is None and self.min_count is None:
            if self.rank_by == "value":
                raise QueryError(
                    "ranking by value needs min_support or min_count: a rare set may be worth most"
                )
            if self.top is None:
                raise QueryError("give min_support, min_count or top")
            if self.kind not in ("closed", "frequent"):
                raise QueryError(
                    f"{self.kind} itemsets depend on the threshold, so top alone cannot choose them: "
                    "add min_support or min_count, or use the kind closed"
                )

    def by_count(self) -> Self:
        """The query for all the itemsets that this one chooses among by value, or else itself."""
        return replace(self, rank_by="count", top=None) if self.rank_by == "value" else self

    def threshold(self, baskets: int, unit: int = 1) -> int:
        """The least count of a frequent itemset among this many baskets. One basket counts for `unit`."""
        if self.min_support is None:
            return min(self.min_count * unit, MAX_NUMBER) if self.min_count else 1
        # Through text, so that 0.07 means seven hundredths and not the float nearest to it.
        return max(1, math.ceil(_fraction(str(self.min_support)) * baskets))


@dataclass(frozen=True)
class RuleQuery:
    """Which rules to keep. With `consequent`, those whose right side is exactly these items.

    `top` and `cap` both keep only the best, but a list that `cap` has cut is not complete.
    """

    min_confidence: float | None = None
    min_lift: float | None = None
    consequent: tuple[str, ...] = ()
    top: int | None = None
    cap: int | None = None

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """From a user's fields, where None means "not given"."""
        if unknown := sorted(fields.keys() - cls.__dataclass_fields__.keys()):
            raise QueryError(f"rules have no {unknown[0]!r}; they have {', '.join(cls.__dataclass_fields__)}")
        return cls(**{name: value for name, value in fields.items() if value is not None})

    def __post_init__(self) -> None:
        if self.min_confidence is not None and not _is_within(self.min_confidence, 1):
            raise QueryError(f"min_confidence must be from 0 to 1 (0.8 is 80%), not {self.min_confidence!r}")
        if self.min_lift is not None and not _is_within(self.min_lift, math.inf):
            raise QueryError(f"min_lift must be a number of 0 or more, not {self.min_lift!r}")
        for name in ("top", "cap"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), MAX_NUMBER)
        object.__setattr__(self, "consequent", _item_names("consequent", self.consequent))

    @property
    def confidence_floor(self) -> float:
        """A default would hide rules that another condition asks for, so it applies only on its own."""
        if self.min_confidence is not None:
            return self.min_confidence
        return DEFAULT_CONFIDENCE if self.min_lift is None and not self.consequent else 0


@dataclass(frozen=True)
class ExplainQuery:
    """What to explain: the baskets that hold any item of `condition`, or else the marked ones.

    With `trending`, it is the growth of all baskets.
    """

    condition: tuple[str, ...] | None = None
    trending: bool = False
    top: int = 10
    max_size: int | None = None
    exclude: tuple[str, ...] = ()
    timeout: float | None = None
    max_itemsets: int = 10_000_000  # sets the spare bytes of the budget

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """From a user's fields, where None means "not given"."""
        if unknown := sorted(fields.keys() - cls.__dataclass_fields__.keys()):
            raise QueryError(f"explain has no {unknown[0]!r}; it has {', '.join(cls.__dataclass_fields__)}")
        return cls(**{name: value for name, value in fields.items() if value is not None})

    def __post_init__(self) -> None:
        limits = {"top": MAX_EXPLANATIONS, "max_size": MAX_EXPLANATION_SIZE, "max_itemsets": MAX_NUMBER}
        for name, most in limits.items():
            if (value := getattr(self, name)) is not None or name != "max_size":
                check_whole(name, value, most)
                object.__setattr__(self, name, int(value))
        _check_timeout(self.timeout)
        object.__setattr__(self, "exclude", _item_names("exclude", self.exclude))
        if self.condition is not None:
            object.__setattr__(self, "condition", _item_names("condition", self.condition))
            if self.trending:
                raise QueryError("give a condition or trending, not both")

    @property
    def largest(self) -> int:
        """Trending searches every basket and not just a few, so by default it stops an item sooner."""
        return self.max_size or (3 if self.trending else 4)


@dataclass(frozen=True)
class CompanionQuery:
    """The best `k` companions of each of `items`, or of every item. `min_count` applies to the pair."""

    k: int
    rank_by: Ranking = "llr"
    min_count: int = 1
    items: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    runners_up: int = 0  # ranked beyond `k`, and not shown

    @classmethod
    def of(cls, k: int, **fields: Any) -> Self:
        """From a user's fields, where None means "not given"."""
        return cls(k, **{name: value for name, value in fields.items() if value is not None})

    def __post_init__(self) -> None:
        if self.rank_by not in (known := get_args(Ranking)):
            raise QueryError(f"rank_by must be one of {', '.join(known)}, not {self.rank_by!r}")
        for name, most in (("k", MAX_COMPANIONS), ("min_count", MAX_NUMBER), ("runners_up", MAX_COMPANIONS)):
            if (value := getattr(self, name)) != 0 or name != "runners_up":
                check_whole(name, value, most)
            object.__setattr__(self, name, int(value))
        object.__setattr__(self, "exclude", _item_names("exclude", self.exclude))
        if self.items is not None:
            object.__setattr__(self, "items", _item_names("items", self.items))

    def least_count(self, unit: int) -> int:
        """`min_count`, where one basket counts for `unit`."""
        return min(self.min_count * unit, MAX_NUMBER)


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (_is_number(timeout) and timeout > 0):
        raise QueryError(f"timeout must be a number of seconds above 0, not {timeout!r}")


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= most


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool) and not math.isnan(value)


def check_whole(name: str, value: object, most: int) -> None:
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or int(value) < 1:
        raise QueryError(f"{name} must be a whole number of 1 or more, not {value!r}")
    if int(value) > most:
        raise QueryError(f"{name} must be at most {most:,}")


def _item_names(field: str, items: object) -> tuple[str, ...]:
    if isinstance(items, str | bytes) or not isinstance(items, (tuple, Iterable)):
        raise QueryError(f"{field} must be a list of items, not {items!r}")
    names = set()
    for item in items:
        if isinstance(item, bool) or not isinstance(item, str | Integral) or not str(item).strip():
            raise QueryError(f"an item in {field} must be text or a whole number, not {item!r}")
        names.add(str(item))
    return tuple(sorted(names))
