"""Durations as people write them."""

UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def duration_text(seconds: float) -> str:
    """Such as `30 d`, `90 min` or `0.5 s`, in the largest unit that fits exactly. Settings can read it."""
    unit = next((unit for unit in ("d", "h", "min") if seconds and seconds % UNIT_SECONDS[unit] == 0), "s")
    number = f"{seconds / UNIT_SECONDS[unit]:f}".rstrip("0").removesuffix(".")
    return f"{number} {unit}"
