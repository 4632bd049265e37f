"""Settings that say which baskets a window holds and what is asked of it."""

import math
import re
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, PositiveInt, model_validator

from maxset.query import Kind, Ranking
from maxset_consumer.settings.base import Lines, NameLists, Names, Seconds, Settings, parse_seconds
from maxset_consumer.settings.questions import (
    CappedQuestion,
    duration_ms,
    look_back_ms,
    to_query,
    with_defaults,
)
from maxset_consumer.settings.shape import EXPLAIN
from maxset_topics.durations import duration_text
from maxset_topics.messages import Question
lazy from maxset.store.damping import horizon_ms


class Extent(NamedTuple):
    """The last `size` baskets, the last `duration_ms`, or with neither, every basket."""

    size: int | None = None
    duration_ms: int | None = None

    def __str__(self) -> str:
        return duration_text(self.duration_ms / 1000) if self.duration_ms else str(self.size or "landmark")

    @property
    def width(self) -> float:
        """Compares windows by time with each other, and the other kinds with each other."""
        return self.duration_ms or self.size or math.inf

    def covers(self, other: Extent) -> bool:
        return bool(self.duration_ms) == bool(other.duration_ms) and self.width >= other.width


def parse_extent(value: object) -> Extent:
    text = str(value).strip()
    if text.lower() == "landmark":
        return Extent()
    try:
        if re.fullmatch(r"\d[\d_]*|\d{1,3}(,\d{3})+", text):
            extent = Extent(size=int(text.replace(",", "")))
        elif text[-1:].isalpha():
            extent = Extent(duration_ms=round(float(str(parse_seconds(text))) * 1000))
        else:
            raise ValueError
    except ValueError:
        raise ValueError("expected a number of baskets, a duration such as 15m, or landmark") from None
    if not any(extent):
        raise ValueError("a window cannot be empty")
    return extent


def _fraction(value: object) -> object:
    # Moving the point in the text keeps 0.7% exactly 0.007, which dividing a float would not.
    return f"{value[:-1].strip()}e-2" if isinstance(value, str) and value.endswith("%") else value


type WindowExtent = Annotated[Extent, PlainValidator(parse_extent), PlainSerializer(str)]
type Fraction = Annotated[float, BeforeValidator(_fraction), Field(ge=0, le=1)]


class WindowSettings(Settings):
    """Window"""

    window: WindowExtent = Field(
        Extent(), description="A number of baskets, a duration such as 15m, or landmark for all."
    )
    engine: Literal["maxset", "clostream"] = Field(
        "maxset", description="clostream keeps every closed set up to date; it suits short baskets."
    )


class QuestionSettings(Settings):
    """Question"""

    kind: Kind | None = Field(
        None, description="Which itemsets. Unless set, maximal, or closed with top alone."
    )
    min_support: Fraction | None = Field(
        None, description="Least share of baskets, as 0.003 or 0.3%. With no threshold and no top, 1%."
    )
    min_count: PositiveInt | None = Field(None, description="Least number of baskets.")
    top: PositiveInt | None = Field(None, description="Only this many of the most frequent itemsets.")
    min_size: PositiveInt | None = Field(None, description="Fewest items in an itemset.")
    max_size: PositiveInt | None = Field(None, description="Most items in an itemset.")
    containing: Names | None = Field(None, description="Only itemsets with all of these items, as a,b.")
    rules: bool | None = Field(
        None, description="Add association rules, as min-confidence, min-lift and consequent do."
    )
    min_confidence: Fraction | None = Field(
        None, description="Least confidence of a rule. With no min-lift and no consequent either, 50%."
    )
    min_lift: float | None = Field(None, ge=0, description="Least lift of a rule.")
    consequent: Names | None = Field(None, description="Only rules that lead to these items, as a,b.")
    max_rules: PositiveInt | None = Field(None, description="Only this many of the best rules.")
    count: NameLists | None = Field(None, description="Count this itemset, as a,b, however rare. Repeatable.")
    validity: bool | None = Field(None, description="Say how long each itemset is sure to stay frequent.")
    explain: Lines = Field((), description=EXPLAIN)
    trending: bool | None = Field(None, description="Rank the combinations that grew since the baseline.")
    max_explanations: PositiveInt | None = Field(None, description="Only this many of them. Unless set, 10.")
    baseline: Seconds | None = Field(None, description="Compare with this much time just before the window.")
    baseline_offset: Seconds | None = Field(None, description="Take the baseline this much earlier.")
    half_life: Seconds | None = Field(
        None, description="A basket counts for half as much with each of these."
    )
    companions: PositiveInt | None = Field(
        None, description="Give each item, or each of containing, this many best companions."
    )
    cart: Names | None = Field(None, description="Give the best next items for a cart, as a,b.")
    rank_by: Ranking | None = Field(
        None, description="How companions are ranked: unless set, llr. value also orders itemsets."
    )
    timeout: Seconds | None = Field(None, description="Stop a search after this long, and say so.")
    max_itemsets: PositiveInt | None = Field(None, description="Stop a search at this many, and say so.")

    def question(self) -> Question:
        """Only what was set, as a request carries it."""
        is_capped = self.max_rules is not None and "max_rules" not in self.model_fields_set
        kind = CappedQuestion if is_capped else Question
        values = {name: getattr(self, name) for name in Question.__struct_fields__ if name != "exclude"}
        # `--exclude` belongs to the records, and leaves items out before they are stored.
        values["explain"] = self.explain or None
        return kind(**values)

    def full_question(self) -> Question:
        """What was set, with the defaults for the rest."""
        return with_defaults(self.question(), Question())

    @model_validator(mode="after")
    def _question_makes_sense(self) -> Self:
        to_query(self.full_question())
        return self


def reach_of(window: Extent, question: Question) -> Extent:
    """The window and its baseline together."""
    if (question.baseline or question.half_life) and (window.size or not window.duration_ms):
        raise ValueError(
            f"{'a baseline' if question.baseline else 'a half-life'} needs a time window, such as 15m"
        )
    return Extent(window.size, window.duration_ms and window.duration_ms + look_back_ms(question))


class LookSettings(QuestionSettings, WindowSettings):
    """Window"""

    @property
    def shown_window(self) -> Extent:
        """A damped window needs no other end."""
        if self.half_life and "window" not in self.model_fields_set:
            return Extent(duration_ms=horizon_ms(duration_ms(self.half_life)))
        return self.window

    @cached_property
    def reach(self) -> Extent:
        """What has to be stored."""
        return reach_of(self.shown_window, self.full_question())

    @model_validator(mode="after")
    def _has_a_reach(self) -> Self:
        _ = self.reach
        return self
