"""Follows paths through all the documents of a batch at once."""

import msgspec
import numpy as np

from maxset.columns import Int32s, ragged
from maxset.encoding.tape import ABSENT, LIST, NULL, OBJECT, QUOTE, Elements, appended, elements, members
from maxset_topics.records.column import Column, Kind
from maxset_topics.records.documents import Documents
from maxset_topics.records.paths import Keys, Path, Route

_MAY_START_JSON = np.isin(np.arange(256), list(b"{[ \\"))  # as a string's first byte


class Finder:
    """A path goes on into a string that holds JSON. Each is parsed once, onto the end of the tape."""

    def __init__(self, documents: Documents) -> None:
        self._tape, self._roots = documents
        self._held = np.zeros(
            0, np.int32
        )  # by token: the document that it holds, itself if none, 0 if untried

    def column(self, path: Path) -> Column:
        """What each document holds at this path. Lists met on the way are flattened into one."""
        if path.projection:
            return Column.of_tokens(self._tape, self.elements(path)[1])
        return self._search(path) if path.route is None else self.follow(path.route)

    def follow(self, route: Route) -> Column:
        found = self._reach(route)
        if not route.to_map:
            return Column.of_tokens(self._tape, found)
        kinds, starts, inside = self._entries(found)
        values = Column.of_tokens(self._tape, Elements(kinds, starts, inside + np.int32(1)))
        return values.paired(*Documents(self._tape, inside).values()[:2])

    def elements(self, path: Path) -> tuple[Documents, Elements]:
        """Like `column`, but as documents, which further paths can start at."""
        if path.projection:
            found = path.projection(Documents(self._tape, self._roots))
            return Documents(self._tape, found.tokens), found
        if path.route is None:
            column = self._search(path)
            tape, tokens = Documents.of([column.values[code] for code in column.codes.tolist()])
            return Documents(tape, tokens), Elements(column.kinds, column.starts, tokens)
        found = self._reach(path.route)
        if path.route.to_map:
            found = self._entries(found)
            found.tokens[:] += 1
        return Documents(self._tape, found.tokens), found

    def _search(self, path: Path) -> Column:
        codes, distinct, unreadable = Documents(self._tape, self._roots).values()
        results = list(map(path.search, distinct))
        column = Column.of(results)
        column.kinds[[result is None for result in results]] = Kind.ABSENT
        column.kinds[unreadable] = Kind.UNREADABLE
        return column.take(codes)

    def _reach(self, route: Route) -> Elements:
        places = self._descend(self._roots, route.legs[0])
        if route.or_bare_list and places.min(initial=0) == ABSENT:
            places = np.where(self._tape.first_bytes(self._roots) == LIST, self._roots, places)
        return self._gather(places, route.legs[1:], route)

    def _descend(self, tokens: Int32s, keys: Keys) -> Int32s:
        """A dot is nesting, or failing that a part of a key."""
        found = tokens
        for taken in range(1, len(keys) + 1):
            key = msgspec.json.encode(".".join(keys[:taken]))
            inside = members(self._tape, tokens, key)
            if inside.min(initial=0) == ABSENT and (unquoted := self._unquoted(tokens)) is not tokens:
                inside = members(self._tape, tokens := unquoted, key)
            if taken < len(keys) and inside.max(initial=ABSENT) != ABSENT:
                inside = self._descend(inside, keys[taken:])
            found = inside if taken == 1 else np.where(found == ABSENT, inside, found)
            if found.min(initial=0) != ABSENT:
                break
        return found

    def _gather(self, places: Int32s, legs: tuple[Keys, ...], route: Route) -> Elements:
        """The values that the remaining legs lead to from the elements of the list at each place."""
        found = elements(self._tape, places)
        if (legs or route.to_list) and (found.kinds == Kind.SINGLE).any():
            unquoted = self._unquoted(places)
            is_list = self._tape.first_bytes(unquoted) == LIST
            found = elements(self._tape, np.where(is_list, unquoted, np.int32(ABSENT) if legs else places))
        if not legs:
            return found
        kinds, starts, inside = found
        reached = self._descend(inside, legs[0])
        if route.with_gaps and len(legs) == 1:
            inner = Elements((reached != ABSENT).view(np.uint8), np.arange(len(reached) + 1), reached)
        else:
            inner = self._gather(reached, legs[1:], route)
        if not inner.kinds.all():  # a misspelt key must not look like a stream of empty baskets
            kinds[(ragged.sums(starts, inner.kinds) == 0) & (ragged.lengths_of(starts) > 0)] = Kind.ABSENT
        return Elements(kinds, inner.starts.take(starts), inner.tokens)

    def _entries(self, maps: Elements) -> Elements:
        """The keys of the objects among `maps`. Each key's value is the next token."""
        tokens = self._unquoted(maps.tokens)
        firsts = self._tape.first_bytes(tokens)
        _, starts, inside = elements(self._tape, np.where(firsts == OBJECT, tokens, np.int32(ABSENT)), OBJECT)
        has_map = ragged.sums(maps.starts, (firsts == OBJECT) | (firsts == NULL)) > 0
        kinds = np.where(has_map, Kind.LIST, Kind.ABSENT).astype(np.uint8)
        return Elements(kinds, starts.take(maps.starts) // 2, inside[::2].copy())

    def _unquoted(self, tokens: Int32s) -> Int32s:
        """The tokens, with each string that holds an object or a list replaced by that."""
        places = np.flatnonzero(self._tape.first_bytes(tokens) == QUOTE)
        places = places[_MAY_START_JSON[self._tape.data[self._tape.firsts[tokens[places]] + 1]]]
        if not len(places):
            return tokens
        strings = tokens[places]
        self._held = np.pad(self._held, (0, len(self._tape.nexts) - len(self._held)))
        if len(untried := strings[self._held[strings] == 0]):
            codes, texts, _ = Documents(self._tape, untried).values()
            encoded = [(text or "").encode() for text in texts]
            tape, roots = Documents.parse_valid(list(map(encoded.__getitem__, codes.tolist())))
            self._held[untried] = np.where(roots == ABSENT, untried, roots + len(self._tape.nexts))
            self._tape = appended(self._tape, tape)
        unquoted = tokens.copy()
        unquoted[places] = self._held[strings]
        return unquoted
