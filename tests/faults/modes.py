"""The kinds of deployment that the harness puts under faults."""

from dataclasses import dataclass, replace
from typing import Literal

PARTITIONS = 4
GROUPS = ("Leeds", "Oslo", "Turin")
BASKET_GAP_MS = 1000
BASKET_GRACE_MS = 2000
MAX_OPEN_LINES = 480  # so few that, while one worker is away, the others must wait for its partitions


@dataclass(frozen=True)
class Mode:
    name: str
    size: int | None = None
    duration_ms: int | None = None
    grouped: bool = False
    assembled: bool = False
    revised: Literal["baskets", "lines"] | None = None

    @property
    def lateness_ms(self):
        """How far behind its partition's clock a record may be. None if time plays no part."""
        return BASKET_GRACE_MS if self.assembled else self.duration_ms

    @property
    def subjects(self):
        """The (scope, partition, group) of every window that the timer publishes."""
        if self.grouped:
            return {("group", None, group) for group in GROUPS}
        partitions = () if self.assembled or self.revised else range(PARTITIONS)
        return {("topic", None, None), *(("partition", partition, None) for partition in partitions)}

    @property
    def settings(self):
        settings = {"window": self.size or (f"{self.duration_ms}ms" if self.duration_ms else "landmark")}
        if self.lateness_ms:
            settings |= {"time": "at", "idle_after": 2}
        if self.grouped:
            settings |= {"group_by": "store"}
        if self.assembled:
            gap, grace = f"{BASKET_GAP_MS}ms", f"{BASKET_GRACE_MS}ms"
            settings |= {"basket_by": "order", "basket_gap": gap, "basket_grace": grace}
            settings |= {"max_open_lines": MAX_OPEN_LINES}
        if self.revised:
            settings |= {"upsert_by": "row", "where": "state=paid"}
        return settings | ({"basket_by": "order"} if self.revised == "lines" else {})

    @property
    def neighbours(self):
        """What may be deployed beside it. The first shares its baskets, and moves it to a wider store."""
        wider = replace(
            self, size=2 * self.size if self.size else None, duration_ms=self.duration_ms and 20_000
        )
        regrouped = Mode("regrouped", size=25, grouped=not self.grouped)
        return [wider, regrouped, Mode("lines", duration_ms=5000, assembled=True), None]


MODES = {
    mode.name: mode
    for mode in (
        Mode("plain", size=60),
        Mode("landmark"),
        Mode("time", duration_ms=8000),
        Mode("group-by", size=60, grouped=True),
        Mode("basket-by", size=60, assembled=True),
        Mode("group-by-time", duration_ms=8000, grouped=True),
        Mode("basket-by-group", size=30, grouped=True, assembled=True),
        Mode("revised-groups", duration_ms=8000, grouped=True, revised="baskets"),
        Mode("revised-lines", revised="lines"),
    )
}
