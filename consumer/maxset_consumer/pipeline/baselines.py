"""Each window that a task has published, by record key, where its change feed stands, and its incident."""

from collections.abc import Collection

from maxset.answers.incidents import IncidentState
from maxset.changes import Baseline
from maxset_topics.messages import prefix_of
from maxset_topics.segments import pack, unpack
from maxset_topics.state import Checkpoint, StateLog, StateWriter, TaskId

_MOST_EDITS = 64

_Stored = dict[str, Baseline | bytes | None]
_INCIDENT = "incident/"  # goes after the analysis's prefix in a window's key, and the value is then packed


class Baselines:
    """Stored whole now and then, and in between as edits, so that a commit costs only what changed."""

    def __init__(self, state: Checkpoint, writer: StateWriter) -> None:
        self._state = state
        self._writer = writer
        self._by_key: _Stored = {}
        self._changed: set[str] = set()
        self._edited = 0  # keys in the stored edits

    def keys_of(self, prefix: str) -> list[str]:
        """Those of one analysis."""
        return [key for key in self._by_key if prefix_of(key) == prefix]

    def groups_of(self, prefix: str, *, with_incident: bool = False) -> list[str]:
        start = f"{prefix}{_INCIDENT * with_incident}group/"
        return [key.removeprefix(start) for key in self._by_key if key.startswith(start)]

    def incident(self, key: str) -> IncidentState:
        stored = self._by_key.get(_incident_key(key))
        return unpack(stored, IncidentState) if isinstance(stored, bytes) else IncidentState()

    def set_incident(self, key: str, state: IncidentState) -> None:
        if state == IncidentState():
            self.forget(_incident_key(key))
        else:
            self.set(_incident_key(key), pack(state))

    def inherit(self, other: Baselines, prefix: str, scope: str, *, is_same: bool) -> None:
        """Unless the window is the same, the change feed starts again. Incidents go on, so as to end."""
        starts = (f"{prefix}{scope}", f"{prefix}{_INCIDENT}{scope}")
        keys = [key for key in other.keys_of(prefix) if is_same or key.startswith(starts)]
        for key in {*self.keys_of(prefix)}.difference(keys):
            self.forget(key)
        for key in keys:
            stored = other._by_key[key]
            self.set(key, stored if is_same or isinstance(stored, bytes) else None)

    def keep_only(self, prefixes: Collection[str]) -> None:
        for key in [key for key in self._by_key if prefix_of(key) not in prefixes]:
            self.forget(key)

    def get(self, key: str) -> Baseline | None:
        stored = self._by_key.get(key)
        return stored if isinstance(stored, Baseline) else None

    def set(self, key: str, baseline: Baseline | bytes | None) -> None:
        if key not in self._by_key or self._by_key[key] != baseline:
            self._changed.add(key)
        self._by_key[key] = baseline

    def forget(self, key: str) -> None:
        if key in self._by_key:
            self._changed.add(key)
            del self._by_key[key]

    def load(self, task: TaskId, stored: StateLog) -> None:
        if self._state.baselines:
            self._by_key = unpack(stored.take(task, self._state.baselines), _Stored)
        for blob in self._state.baseline_edits:
            written, forgotten = unpack(stored.take(task, blob), tuple[_Stored, list[str]])
            self._by_key |= written
            for key in forgotten:
                self._by_key.pop(key, None)
            self._edited += len(written) + len(forgotten)

    def save(self) -> None:
        if not self._changed:
            return
        state, changed, self._changed = self._state, self._changed, set()
        self._edited += len(changed)
        if self._edited < len(self._by_key) and len(state.baseline_edits) < _MOST_EDITS:
            written = {key: self._by_key[key] for key in changed if key in self._by_key}
            state.baseline_edits.append(self._writer.put(pack((written, [*changed.difference(written)]))))
            return
        for blob in filter(None, [state.baselines, *state.baseline_edits]):
            self._writer.delete(blob)
        state.baselines, state.baseline_edits, self._edited = self._writer.put(pack(self._by_key)), [], 0


def _incident_key(key: str) -> str:
    prefix = prefix_of(key)
    return f"{prefix}{_INCIDENT}{key.removeprefix(prefix)}"
