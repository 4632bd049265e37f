"""What parts the cells of a table."""

import csv

_SEPARATORS = ",;\t|"


def split_off_separator(start: str, *, tabs: bool = False) -> tuple[str, str]:
    """The separator of the table that starts so, and the text less any line that only names it.

    It is the one that parts the most rows; of equals, the one that gives them the most even width.
    """
    if start[:4].lower() == "sep=" and start[5:6] == "\n":  # as Excel writes it
        return start[4], start[5:]
    if tabs and "\t" in start:
        return "\t", start
    lines = start.split("\n", 200)[:200]

    def merit(separator: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in rows if len(row) > 1]
        return len(widths), max(map(widths.count, widths), default=0)

    return max(_SEPARATORS, key=merit), start
