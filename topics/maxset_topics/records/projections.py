"""Works out JMESPath's projections and filters for a whole batch at once, with the library's results.

Lists and keys are followed on the tape. A filter's comparisons and functions are left to the library, which
is asked once for each distinct set of values that they read.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from jmespath.visitor import TreeInterpreter

from maxset.columns import Bytes, Flags, Int32s, Int64s, ragged
from maxset.encoding.tape import ABSENT, NULL, Elements, Tape, elements, members
from maxset_topics.records.column import Kind
from maxset_topics.records.documents import Documents

type Node = Any  # a dict of the library's syntax tree
type Projection = Callable[[Documents], Elements]
type _Keys = list[bytes]
type _Listing = Callable[[_Places], Elements]
type _Test = Callable[[_Places], Flags]

_FALSE, _TRUE, _FAILED = range(3)  # what the library made of a test
_FALSE_VALUES: tuple[object, ...] = ("", [], {}, None)
_CURRENT: Node = {"type": "current", "children": []}


class _Unsupported(Exception):
    """The expression is left to the library."""


class _Places(NamedTuple):
    """Some tokens, and the documents that they are in."""

    tape: Tape
    tokens: Int32s
    owners: Int64s
    faults: Bytes  # for each document: what went wrong in it, as `_FAILED` or `Kind.UNREADABLE`

    def at(self, keys: _Keys) -> _Places:
        tokens = self.tokens
        for key in keys:
            tokens = members(self.tape, tokens, key)
        return self._replace(tokens=tokens)

    def inside(self, found: Elements) -> _Places:
        return self._replace(tokens=found.tokens, owners=self.owners.repeat(ragged.lengths_of(found.starts)))

    def only(self, kept: Flags) -> _Places:
        return self if kept.all() else self._replace(tokens=self.tokens[kept], owners=self.owners[kept])

    def note(self, fault: int, where: Flags) -> None:
        np.maximum.at(self.faults, self.owners[where], fault)

    @property
    def are_null(self) -> Flags:
        first = self.tape.first_bytes(self.tokens)
        return np.asarray((first == NULL) | (first == 0))


def compile_projection(tree: Node) -> Projection | None:
    """None for an expression that is more than keys, `[*]`, `[]` and filters."""
    try:
        return partial(_search, _listing(tree))
    except _Unsupported, RecursionError:
        return None


def _search(listing: _Listing, documents: Documents) -> Elements:
    tape, roots = documents
    faults = np.zeros(len(roots), np.uint8)
    found = listing(_Places(tape, roots, np.arange(len(roots)), faults))
    if faults.any():
        found = _without(found, faults > 0)
        found.kinds[faults == Kind.UNREADABLE] = Kind.UNREADABLE
    return found


def _keys(node: Node) -> _Keys | None:
    """Those of an expression that is no more than keys."""
    match node["type"]:
        case "current" | "identity":
            return []
        case "field":
            return [msgspec.json.encode(node["value"])]
        case "subexpression" if None not in (parts := [*map(_keys, node["children"])]):
            return [key for part in parts for key in part or ()]
    return None


def _listing(node: Node) -> _Listing:
    if (keys := _keys(node)) is not None:
        return partial(_list_at, keys)
    match node:
        case {"type": "subexpression", "children": [*heads, last]}:
            way, rest = _required_keys(node | {"children": heads}), _listing(last)
            return lambda places: rest(places.at(way))
        case {"type": "projection" | "filter_projection", "children": [base, each, *tests]}:
            return partial(
                _project, _listing(base), [*map(_test, tests)], partial(_one, _required_keys(each))
            )
        case {
            "type": "flatten",
            "children": [{"type": "projection" | "filter_projection", "children": [base, each, *tests]}],
        }:
            return partial(_project, _listing(base), [*map(_test, tests)], _listing(each))
        case {"type": "flatten", "children": [base]}:
            return partial(_project, _listing(base), [], partial(_list_at, []))
        case {"type": "function_expression", "value": "map", "children": [{"type": "expref"} as each, base]}:
            keys = _required_keys(*each["children"])
            return partial(_project, _listing(base), [], partial(_one_or_null, keys))
    raise _Unsupported


def _required_keys(node: Node) -> _Keys:
    if (keys := _keys(node)) is None:
        raise _Unsupported
    return keys


def _list_at(keys: _Keys, places: _Places) -> Elements:
    places = places.at(keys)
    return elements(places.tape, np.where(places.are_null, np.int32(ABSENT), places.tokens))


def _one(keys: _Keys, places: _Places) -> Elements:
    places = places.at(keys)
    present = ~places.are_null
    return Elements(present.view(np.uint8), _counted(present), places.tokens[present])


def _one_or_null(keys: _Keys, places: _Places) -> Elements:
    size = len(places.tokens)
    return Elements(np.full(size, Kind.SINGLE, np.uint8), np.arange(size + 1), places.at(keys).tokens)


def _project(base: _Listing, tests: list[_Test], each: _Listing, places: _Places) -> Elements:
    """All that `each` finds in the elements of the `base` list that pass. What is no list gives nothing."""
    lists = base(places)
    kinds, starts, _ = lists = _without(lists, lists.kinds == Kind.SINGLE)
    inside = places.inside(lists)
    for test in tests:
        if not (passed := test(inside)).all():
            inside, starts = inside.only(passed), _counted(passed).take(starts)
    found = each(inside)
    return Elements(kinds, found.starts.take(starts), found.tokens)


def _without(found: Elements, unwanted: Flags) -> Elements:
    if not unwanted.any():
        return found
    kept = ~unwanted.repeat(ragged.lengths_of(found.starts))
    return Elements(found.kinds * ~unwanted, _counted(kept).take(found.starts), found.tokens[kept])


def _counted(flags: Flags) -> Int64s:
    """How many are set before each place."""
    return ragged.starts_of(flags.view(np.uint8))


def _test(node: Node) -> _Test:
    match node["type"]:
        case "not_expression":
            test = _test(*node["children"])
            return lambda places: ~test(places)
        case "and_expression" | "or_expression":
            left, right = map(_test, node["children"])
            return partial(_either, left, right, node["type"] == "and_expression")
    operands: list[_Keys] = []
    return partial(_ask_library, _on_operands(node, operands), operands)


def _either(left: _Test, right: _Test, undecided: bool, places: _Places) -> Flags:
    """The right side could fail, so it sees only what the left leaves `undecided`."""
    passed = left(places)
    rest = passed == undecided
    passed[rest] = right(places.only(rest))
    return passed


def _on_operands(node: Node, operands: list[_Keys]) -> Node:
    """The same expression, for a list of the values at `operands`, which it adds to."""
    if node["type"] in ("literal", "expref"):
        return node
    if node["type"] in ("comparator", "function_expression"):
        return node | {"children": [_on_operands(child, operands) for child in node["children"]]}
    if (keys := _keys(node)) is None:
        return {"type": "subexpression", "children": [_on_operands(_CURRENT, operands), node]}
    operands.append(keys)
    return {"type": "index", "value": len(operands) - 1, "children": []}


def _ask_library(node: Node, operands: list[_Keys], places: _Places) -> Flags:
    codes, cases = np.zeros(len(places.tokens), np.int32), list[list[Any]]([[]])
    for keys in operands:
        own, values, unreadable = Documents(places.tape, places.at(keys).tokens).values()
        if unreadable:
            places.note(Kind.UNREADABLE, np.isin(own, unreadable))
        pairs = range(len(values))
        if len(cases) > 1:
            distinct, own = np.unique(codes.astype(np.int64) * len(values) + own, return_inverse=True)
            pairs = distinct.tolist()
        codes, cases = own, [[*cases[pair // len(values)], values[pair % len(values)]] for pair in pairs]
    outcomes = np.fromiter(map(partial(_outcome, TreeInterpreter(), node), cases), np.uint8).take(codes)
    places.note(_FAILED, outcomes == _FAILED)
    return np.asarray(outcomes == _TRUE)


def _outcome(interpreter: TreeInterpreter, node: Node, operands: list[Any]) -> int:
    try:
        value = interpreter.visit(node, operands)
    except Exception:  # as when a text is compared with a number
        return _FAILED
    return _FALSE if value is False or value in _FALSE_VALUES else _TRUE
