"""Settings that say which of a deployment's windows a subscriber wants."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from maxset_consumer.settings.analysis import NameSettings
from maxset_topics.messages import Change, Incident, Scope, Snapshot, subject_key

# A file or environment shared with the worker may hold its value `both`, which leaves the choice open.
_Open = BeforeValidator(lambda value: None if value == "both" else value)
type _Partition = Annotated[
    NonNegativeInt | Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+/\d+$")],
    Field(union_mode="left_to_right"),
]


class ScopeSettings(NameSettings):
    """Scope"""

    scope: Annotated[Scope | None, _Open] = Field(
        None, description="Whose windows. Unless set, the widest that the worker has."
    )
    partition: _Partition | None = Field(
        None, description="Only this partition's window: its number, or TOPIC/NUMBER with several topics."
    )
    group: str | None = Field(None, description="Only this group's window.")

    @property
    def chosen_scope(self) -> Scope | None:
        if self.partition is not None:
            return "partition"
        return self.scope if self.group is None else "group"

    @property
    def chosen_key(self) -> str | None:
        """The one window of an analysis that is wanted, if it is only one."""
        scope = self.chosen_scope
        if scope is None or (scope != "topic" and self.partition is None and self.group is None):
            return None
        return subject_key(scope, self.partition, self.group)

    def wants(self, message: Snapshot | Change | Incident) -> bool:
        key = subject_key(message.scope, message.partition, message.group)
        is_named = not self.analysis or message.analysis in self.analysis
        return is_named and self.chosen_scope in (None, message.scope) and self.chosen_key in (None, key)

    @model_validator(mode="after")
    def _one_scope(self) -> Self:
        if self.partition is not None and self.group is not None:
            raise ValueError("choose --partition or --group, not both")
        if self.scope not in (None, self.chosen_scope):
            raise ValueError(f"--{self.chosen_scope} cannot be used with --scope {self.scope}")
        return self
