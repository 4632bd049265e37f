"""Whether the worker is making progress."""

import time


class Health:
    """The consumer and the agent each beat when they finish a step, whether or not it had records."""

    def __init__(self, stuck_after: float) -> None:
        self.ready = False
        self._stuck_after = stuck_after
        self._beats: dict[str, float] = {}

    def beat(self, part: str) -> None:
        self._beats[part] = time.monotonic()

    def stuck(self) -> list[str]:
        return [
            part for part, last in list(self._beats.items()) if time.monotonic() - last > self._stuck_after
        ]
