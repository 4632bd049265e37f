"""Settings that say how a file is laid out."""

import io
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from maxset_consumer.settings import ShapeSettings
from maxset_consumer.settings.base import Names, Seconds

type FileFormat = Literal["jsonl", "dat", "csv", "tsv", "parquet"]


def _character(value: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if len(character) != 1 or character in '"\r\n':
        raise ValueError("expected one character, tab or space")
    return character


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError("expected an encoding such as utf-8, utf-16 or cp1252") from None
    return name


type Character = Annotated[str, AfterValidator(_character)]


class FileSettings(ShapeSettings):
    """File"""

    file_format: FileFormat | None = Field(None, description="Unless set, told by the name or the content.")
    encoding: Annotated[str, AfterValidator(_encoding)] = Field("utf-8", description="The text encoding.")
    separator: Character | None = Field(None, description="What parts a table's cells. Unless set, detected.")
    item_separator: Character | None = Field(None, description="What parts the items within one cell.")
    layout: Literal["rows", "ticks", "quantities"] | None = Field(
        None, description="For items across a row: each cell is one, or says whether its column's is there."
    )
    ignore_columns: Names = Field((), description="Columns that hold no items, as a,b.")
    sheet: str | None = Field(None, description="Which sheet of a spreadsheet, if several have cells.")
    header: bool | None = Field(None, description="Whether a row names the columns. Unless set, detected.")
    skip_lines: NonNegativeInt | None = Field(None, description="Lines to ignore at the top of the file.")
    skip_bad: bool = Field(False, description="Leave out unreadable records, instead of stopping at one.")
    basket_bucket: Seconds | None = Field(None, description="With basket-by: a basket for each time bucket.")

    @model_validator(mode="after")
    def _records_can_be_read(self) -> Self:
        if self.cancels:
            raise ValueError("cancels needs a second input that has the lines, and a file is only one")
        self.shape()
        if (self.layout or self.ignore_columns) and (self.items or self.fields or self.each):
            raise ValueError(
                "--layout and --ignore-columns are for items across a row, so take no --items or --fields"
            )
        if self.basket_bucket and self.has_row_ids:
            raise ValueError("--basket-bucket cannot be used with revisions, where a basket never closes")
        if self.basket_bucket and not (self.basket_by and self.time):
            raise ValueError("--basket-bucket needs --basket-by and --time")
        return self
