"""How a question takes its defaults, and becomes the engine's query."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

from msgspec.structs import asdict, replace

from maxset.query import (
    MAX_COMPANIONS,
    CompanionQuery,
    ExplainQuery,
    Query,
    QueryError,
    RuleQuery,
    check_whole,
)
from maxset_consumer.settings.base import MOST_SECONDS, parse_seconds
from maxset_topics.messages import Duration, Question
lazy from maxset_topics.records.conditions import parse_conditions

_THRESHOLDS = ("min_support", "min_count", "top")
_PURPOSES = ("explain", "trending")
_RULE_FILTERS = ("min_confidence", "min_lift", "consequent")
_OF_ITEMSETS = ("kind", "min_support", "top", "min_size", "max_size", "rules", "validity", *_RULE_FILTERS)
_OF_COMPANIONS = ("companions", "cart")
_DEFAULT_SUPPORT = 0.01
_DEFAULT_SUGGESTIONS = 10


class CappedQuestion(Question, frozen=True):
    """A question whose `max_rules` nobody asked for, so that a list which it cuts is not complete."""


def given_fields(question: Question) -> dict[str, Any]:
    values = asdict(question)
    return {name: values[name] for name in Question.__struct_fields__ if values[name] is not None}


def with_defaults(question: Question, defaults: Question) -> Question:
    """Fill in what `question` leaves open. A threshold of its own replaces all of the default ones.

    Its `max_rules` is held to the larger of the default `max_rules` and `max_itemsets`, if both are set.
    """
    given = given_fields(question)
    replaced = _replaced(question, defaults)
    inherited = {name: value for name, value in given_fields(defaults).items() if name not in replaced}
    if given.keys() & _RULE_FILTERS:
        inherited["rules"] = True
    if not (inherited | given).keys() & _THRESHOLDS:
        is_mined = mines_itemsets(Question(**inherited | given))
        inherited |= {"min_support": _DEFAULT_SUPPORT} if is_mined else {"min_count": 1}
    if question.max_rules is None:
        return type(defaults)(**inherited | given)
    if defaults.max_rules and defaults.max_itemsets:
        most_rules = max(defaults.max_rules, defaults.max_itemsets)
        if question.max_rules > most_rules:
            return replace(CappedQuestion(**inherited | given), max_rules=most_rules)
    return (CappedQuestion if isinstance(question, CappedQuestion) else Question)(**inherited | given)


def _replaced(question: Question, defaults: Question) -> set[str]:
    """The defaults that would get in the way of what `question` asks for."""
    given = given_fields(question).keys()
    replaced = {name for rivals in (_THRESHOLDS, _PURPOSES) if given & rivals for name in rivals}
    if given & _OF_COMPANIONS:
        replaced |= {*_OF_ITEMSETS, *_PURPOSES, "count", "cart"}
        replaced |= {"min_count", "containing"} if mines_itemsets(defaults) else set()
    elif given & {*_OF_ITEMSETS, *_PURPOSES, "count"} and seeks_companions(defaults):
        replaced |= {*_OF_COMPANIONS, "rank_by"}
        replaced |= set() if mines_itemsets(defaults) else {"min_count", "containing"}
    return replaced


def seeks_companions(question: Question) -> bool:
    """Those of items, or of a cart."""
    return question.companions is not None or question.cart is not None


def lists_companions(question: Question) -> bool:
    return seeks_companions(question) and question.cart is None


def mines_itemsets(question: Question) -> bool:
    return not seeks_companions(question) or any(getattr(question, name) for name in _OF_ITEMSETS)


def companion_options(question: Question) -> dict[str, Any]:
    return {
        "k": _DEFAULT_SUGGESTIONS if question.companions is None else question.companions,
        "rank_by": question.rank_by,
        "min_count": question.min_count,
        "exclude": question.exclude or (),
    }


def rule_options(question: Question) -> dict[str, Any]:
    cut = "cap" if isinstance(question, CappedQuestion) else "top"
    return {name: getattr(question, name) for name in _RULE_FILTERS} | {cut: question.max_rules}


def duration_ms(duration: Duration | None) -> int:
    try:
        seconds = float(str(parse_seconds(duration or 0)))
    except ValueError as error:
        raise QueryError(f"{error}, not {duration!r}") from None
    if seconds and not 0.001 <= seconds <= MOST_SECONDS:
        raise QueryError(f"a duration must be from 1ms to 100 years, not {duration!r}")
    return round(seconds * 1000)


def look_back_ms(question: Question) -> int:
    """How long before the window its baseline starts."""
    return duration_ms(question.baseline) + duration_ms(question.baseline_offset) if question.baseline else 0


def conditions_of(question: Question) -> tuple[str, ...]:
    return (question.explain,) if isinstance(question.explain, str) else question.explain or ()


def explains(question: Question) -> bool:
    return bool(question.explain or question.trending)


def watches_for_incidents(question: Question) -> bool:
    return explains(question) and bool(question.baseline)


def check_values(question: Question, has_values: bool) -> None:
    """For settings that say both how records are read and what is asked."""
    if question.rank_by == "value" and not has_values:
        raise QueryError("--rank-by value needs --value")
    if question.half_life and has_values:
        raise QueryError("--value does not go with --half-life: damped sums are not exact")


def _check_comparison(question: Question) -> None:
    if question.explain:
        parse_conditions(conditions_of(question), "explain")
    ExplainQuery.of(top=question.max_explanations)
    conflicts = {
        "give explain or trending, not both": question.explain and question.trending,
        "trending needs a baseline": question.trending and not question.baseline,
        "baseline_offset needs a baseline": question.baseline_offset and not question.baseline,
        "a baseline must be longer than 0": question.baseline and not duration_ms(question.baseline),
        "half_life must be longer than 0": question.half_life and not duration_ms(question.half_life),
        "a damped window has no validity": question.half_life and question.validity,
        "a damped window has no values to rank by": question.half_life and question.rank_by == "value",
    }
    for message, present in conflicts.items():
        if present:
            raise QueryError(message)


@lru_cache(16)  # a round asks the same of thousands of groups
def to_query(question: Question, threads: int | None = None) -> Query:
    """The engine's part of a question. Raises `QueryError` if it makes no sense."""
    RuleQuery.of(**rule_options(question))
    _check_comparison(question)
    if seeks_companions(question):
        options = companion_options(question)
        check_whole("companions", options["k"], MAX_COMPANIONS)
        CompanionQuery.of(**options, items=question.cart)
    elif question.rank_by not in (None, "count", "value"):
        raise QueryError("rank_by needs companions or a cart")
    names = {field.name for field in fields(Query)} - ({"rank_by"} if question.rank_by != "value" else set())
    return Query.of(
        threads=threads, **{name: value for name, value in given_fields(question).items() if name in names}
    )
