"""The fast route through JSON: a parser compiled from the paths, which builds only what they read.

It accepts the records that have the expected structure and refuses the rest, which are then parsed in
full and searched by `Path.find`. Both routes give the same values, except that this one overlooks
invalid UTF-8 in text that no path reads.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import msgspec

from maxset_topics.records.batch import Column
from maxset_topics.records.paths import MISSING, Keys, Path, spellings

_MAX_KEYS = 7  # a run of n keys has 2^(n-1) spellings


class Unsupported(Exception):
    """These paths have no fast route."""


@dataclass
class _Node:
    """A place in the record that some path reads or passes through."""

    attribute: str = ""
    kind: str = "object"  # or "list" of objects, "leaf" of any type, or "scalar"
    children: dict[str, "_Node"] = field(default_factory=dict)

    def place(self, keys: Keys, kind: str) -> tuple["_Node", str]:
        """Add the place at `keys`. Returns it, and its dotted attribute in this node's struct."""
        node, attributes = self, []
        for depth, key in enumerate(keys, 1):
            wanted = kind if depth == len(keys) else "object"
            if "\\" in key or not key.isprintable():
                raise Unsupported
            node = node.children.setdefault(key, _Node(f"field{len(node.children)}", wanted))
            if node.kind != wanted:
                raise Unsupported
            attributes.append(node.attribute)
        return node, ".".join(attributes)

    def struct(self, *, required: bool) -> Any:
        """The struct type for this node. Inside a list every key is required, so none needs a check later."""
        fields: list[Any] = []
        for child in self.children.values():
            annotation: Any = str | int | float | bool | None if child.kind == "scalar" else Any
            default = MISSING
            if child.kind == "list":
                annotation = list[child.struct(required=True)]  # type: ignore[misc]
            elif child.kind == "object":
                annotation = child.struct(required=required)
                default = None if required else annotation()
            fields.append(
                (child.attribute, annotation) if required else (child.attribute, annotation, default)
            )
        names = {child.attribute: key for key, child in self.children.items()}
        return msgspec.defstruct("Projected", fields, rename=names, frozen=True, gc=False)


class Projection:
    """Parses JSON into structs that hold only what `paths` read, and takes columns from them."""

    def __init__(self, paths: Sequence[Path], *, bare_list: bool) -> None:
        self._root = _Node()
        self._readers = {path.text: self._compile(path) for path in paths}
        self._struct = self._root.struct(required=False)
        self.blank = self._struct()  # stands in for a record that takes the other route
        self.decode = msgspec.json.Decoder(self._struct | list if bare_list else self._struct).decode

    def columns(self, structs: list[Any]) -> dict[str, Column]:
        try:
            return {text: read(structs) for text, read in self._readers.items()}
        except AttributeError:  # some are bare lists
            # The items are a shape's first path, so they are the struct's first field.
            structs = [self._struct(struct) if type(struct) is list else struct for struct in structs]
            return {text: read(structs) for text, read in self._readers.items()}

    def _compile(self, path: Path) -> Callable[[list[Any]], Column]:
        legs = path.legs
        if legs is None or len(legs) > 2 or not all(legs) or len(legs[0]) > _MAX_KEYS:
            raise Unsupported
        kind = "leaf" if len(legs) == 1 else "list"
        nodes, attributes = zip(*(self._root.place(keys, kind) for keys in spellings(legs[0])), strict=True)
        if kind == "leaf":
            return lambda structs: _first_found(structs, attributes)
        # The lists differ only in how they are reached, so their elements share one layout.
        for node in nodes:
            node.children = nodes[0].children
        _, attribute = nodes[0].place(legs[1], "scalar")
        if attribute == "field0":  # the usual case, where plain syntax is twice as fast as a getter
            return lambda structs: [
                MISSING if elements is MISSING else [element.field0 for element in elements]
                for elements in _first_found(structs, attributes)
            ]
        get = attrgetter(attribute)
        return lambda structs: [
            MISSING if elements is MISSING else [*map(get, elements)]
            for elements in _first_found(structs, attributes)
        ]


def _first_found(structs: list[Any], attributes: Iterable[str]) -> Column:
    first, *others = map(attrgetter, attributes)
    column = list(map(first, structs))
    for get in others:
        if MISSING not in column:
            break
        column = [
            get(struct) if value is MISSING else value for value, struct in zip(column, structs, strict=True)
        ]
    return column
