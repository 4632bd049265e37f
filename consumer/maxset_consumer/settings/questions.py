"""How a question takes its defaults, and becomes the engine's query."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

from msgspec.structs import asdict, replace

from maxset.query import Query, RuleQuery
from maxset_topics.messages import Question

_THRESHOLDS = ("min_support", "min_count", "top")
_RULE_FILTERS = ("min_confidence", "min_lift", "consequent")


class CappedQuestion(Question, frozen=True):
    """A question whose `max_rules` nobody asked for, so that a list which it cuts is not complete."""


def given_fields(question: Question) -> dict[str, Any]:
    values = asdict(question)
    return {name: values[name] for name in Question.__struct_fields__ if values[name] is not None}


def with_defaults(question: Question, defaults: Question) -> Question:
    """Fill in what `question` leaves open. A threshold of its own replaces all of the default ones.

    Its `max_rules` is held to the larger of the default `max_rules` and `max_itemsets`, if both are set.
    """
    given, inherited = given_fields(question), given_fields(defaults)
    if given.keys() & _THRESHOLDS:
        inherited = {name: value for name, value in inherited.items() if name not in _THRESHOLDS}
    if given.keys() & _RULE_FILTERS:
        inherited["rules"] = True
    if question.max_rules is None:
        return type(defaults)(**inherited | given)
    if defaults.max_rules and defaults.max_itemsets:
        most_rules = max(defaults.max_rules, defaults.max_itemsets)
        if question.max_rules > most_rules:
            return replace(CappedQuestion(**inherited | given), max_rules=most_rules)
    return (CappedQuestion if isinstance(question, CappedQuestion) else Question)(**inherited | given)


def rule_options(question: Question) -> dict[str, Any]:
    cut = "cap" if isinstance(question, CappedQuestion) else "top"
    return {name: getattr(question, name) for name in _RULE_FILTERS} | {cut: question.max_rules}


@lru_cache(16)  # a round asks the same of thousands of groups
def to_query(question: Question, threads: int | None = None) -> Query:
    """The engine's part of a question. Raises `QueryError` if it makes no sense."""
    RuleQuery.of(**rule_options(question))
    names = {field.name for field in fields(Query)}
    return Query.of(
        threads=threads, **{name: value for name, value in given_fields(question).items() if name in names}
    )
