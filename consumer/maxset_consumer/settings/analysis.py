"""The settings of one analysis: all that decides what a deployment publishes under that name."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

from msgspec.structs import replace
from pydantic import Field, PositiveInt, model_validator

from maxset_consumer.settings.base import GivenSettings, Names, Seconds, Settings, SettingsError, validated
from maxset_consumer.settings.inputs import REGISTRY_KEYS, InputSettings
from maxset_consumer.settings.mining import Extent, LookSettings, WindowExtent
from maxset_consumer.settings.questions import check_values, lists_companions, mines_itemsets
from maxset_consumer.settings.shape import ShapeSettings
from maxset_topics.messages import Question, Scope

# These say how a store is kept, and can change without building it again.
STORE_KEYS = (
    *("engine", "format", "input", "start", "max_clock_skew", "basket_grace", "idle_after"),
    *("group_idle", "max_groups", "max_open_lines"),
)
_LONGEST_SPELLING = 200
_COMPANIONS_SECONDS = 60  # a large window needs more than a search gets, and a cut result is not sent
ELEMENTS_LEAVE_TOGETHER = "validity cannot be given for a count window of records that hold many baskets"


class NameSettings(Settings):
    """Analysis"""

    analysis: Names = Field(
        (), description="Only this analysis of the file or the deployment, or a name for it. Repeatable."
    )

    @property
    def analysis_name(self) -> str:
        """Empty if it has none."""
        return self.analysis[0] if self.analysis else ""


class AnalysisSettings(NameSettings, LookSettings, InputSettings):
    """Publishing"""

    window: WindowExtent = Field(
        Extent(size=100_000),
        description="For each partition or group: a number of baskets, a duration such as 15m, or landmark.",
    )
    every: Seconds = Field(10, description="Time between snapshots.")
    scope: Literal["both", "topic", "partition", "group"] | None = Field(
        None, description="What the timer publishes. Unless set, all that the other settings allow."
    )
    start: Literal["window", "beginning"] = Field(
        "window", description="Where a new window starts: one window before the end, or the beginning."
    )
    timeout: Seconds = Field(
        10, description="Stop a search after this long, or 60 s with companions. Requests cannot raise it."
    )
    max_itemsets: PositiveInt = Field(100_000, description="Stop a search here. Requests cannot raise it.")
    max_rules: PositiveInt = Field(1000, description="Publish only this many of the best rules.")
    changes: bool = Field(False, description="Publish the change feed.")
    change_margin: float = Field(0.25, ge=0, lt=1, description="How far a count must move to be a change.")
    companions_margin: float = Field(
        0.25, ge=0, lt=1, description="How far a figure must move for an item's companions to be sent again."
    )
    series: bool = Field(False, description="Export open incidents and named counts to Prometheus.")
    idle_after: Seconds = Field(
        10, description="A caught-up partition with no basket for this long is quiet."
    )
    max_open_lines: PositiveInt = Field(
        5_000_000, description="With basket-by: most lines in open baskets, for each re-keyed partition."
    )
    group_idle: Seconds | None = Field(None, description="Forget a group after this long without a basket.")
    max_groups: PositiveInt | None = Field(None, description="Most groups for each re-keyed partition.")

    def full_question(self) -> Question:
        question = super().full_question()
        if lists_companions(question) and "timeout" not in self.model_fields_set:
            return replace(question, timeout=_COMPANIONS_SECONDS)
        return question

    @property
    def rekeys(self) -> bool:
        """Whether baskets pass through the re-keyed topic on the way to their window."""
        return bool(self.group_by or self.basket_by or self.revises)

    @property
    def has_shards(self) -> bool:
        """Whether its groups are spread over the re-keyed topic. A revised basket may change group."""
        return bool(self.group_by) and not self.revises

    @property
    def has_elements(self) -> bool:
        return any(reading.each or reading.unwrap == "otlp" for reading in self.readings)

    @property
    def needs_clock(self) -> bool:
        return bool(self.reach.duration_ms or self.basket_by or self.group_idle)

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """The scopes that a request may ask for, the default one first."""
        if self.rekeys:
            return ("group",) if self.group_by else ("topic",)
        return ("partition",) if self.scope == "partition" else ("topic", "partition")

    @cached_property
    def meaning(self) -> dict[str, str]:
        """The settings that decide which baskets the input gives."""
        return self.meaning_spelt(json.dumps)

    def meaning_spelt(self, spell: Callable[[Any], str]) -> dict[str, str]:
        """Only what is set is in it, so that a setting added in a later release changes nothing."""
        values = self.model_dump(mode="json", include={"topic", *ShapeSettings.model_fields})
        values["input"] = {
            topic: shaping
            for topic, table in self.input.items()
            if (shaping := {key: value for key, value in table.items() if key != "format"})
        }
        values["group_idle"] = self.group_idle and "set"  # only then are times stored
        if self.basket_by and not self.revises:
            rule = "basket_bucket" if self.basket_bucket else "basket_gap"
            values[rule] = float(getattr(self, rule))
        ordered = {
            name: sorted(value) if isinstance(value, list) else value for name, value in values.items()
        }
        return {name: _short(value, spell) for name, value in ordered.items() if value}

    def as_text(self) -> str:
        """All that another worker needs to run this analysis. It holds no secret."""
        values = self.model_dump(mode="json", include=set(DEPLOYED_KEYS), exclude_unset=True)
        return json.dumps(
            {name: value for name, value in values.items() if value is not None}, sort_keys=True
        )

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        wanted = {"both": ("topic", "partition"), None: ()}.get(self.scope, (self.scope,))
        conflicts = {
            f"--scope {self.scope}: these settings allow {' and '.join(self.scopes)}": any(
                scope not in self.scopes for scope in wanted
            ),
            "--engine clostream cannot be used with --group-by": self.engine == "clostream" and self.group_by,
            ELEMENTS_LEAVE_TOGETHER: self.validity and self.reach.size and self.has_elements,
            "--changes follows itemsets, so beside companions it needs --min-support or --kind": self.changes
            and not mines_itemsets(self.full_question()),
            "--group-idle needs --group-by": self.group_idle and not self.group_by,
            "--time needs a time window, --basket-by or --group-idle": not self.needs_clock
            and any(reading.time for reading in self.readings),
        }
        for message, present in conflicts.items():
            if present:
                raise ValueError(message)
        check_values(self.question(), any(reading.value for reading in self.readings))
        return self


DEPLOYED_KEYS = AnalysisSettings.model_fields.keys() - REGISTRY_KEYS


class _Stored(AnalysisSettings, GivenSettings):
    pass


@lru_cache(256)
def from_text(text: str) -> AnalysisSettings:
    values = json.loads(text)
    if unknown := sorted(values.keys() - DEPLOYED_KEYS):
        raise SettingsError(f"the deployment uses {unknown[0]}, which only a newer maxset knows")
    return validated(_Stored, values)


def _short(value: Any, spell: Callable[[Any], str]) -> str:
    """A table, such as a lookup, may be large."""
    if not isinstance(value, dict):
        return spell(value)
    text = json.dumps(value, sort_keys=True)
    return text if len(text) <= _LONGEST_SPELLING else f"#{hashlib.sha256(text.encode()).hexdigest()[:16]}"
