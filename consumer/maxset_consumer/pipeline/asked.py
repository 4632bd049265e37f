"""What a request asks, of which analysis and shards, or why it cannot be answered."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_consumer.pipeline.served import ServedAnalysis
from maxset_consumer.settings.analysis import ELEMENTS_LEAVE_TOGETHER
from maxset_consumer.settings.mining import Extent, parse_extent, reach_of
from maxset_consumer.settings.questions import to_query, with_defaults
from maxset_topics.messages import Question, Request, Scope


class RequestError(MaxsetError):
    """A request that this deployment cannot answer."""


class Asked(NamedTuple):
    analysis: ServedAnalysis
    scope: Scope
    shards: Collection[int]  # on all workers
    window: Extent | None  # None for the analysis's own
    question: Question


def interpret(request: Request, analyses: Mapping[str, ServedAnalysis]) -> Asked:
    analysis = _analysis(request.analysis, analyses)
    implied: Scope = analysis.plan.scopes[0] if request.partition is None else "partition"
    scope = request.scope or (implied if request.group is None else "group")
    question, stored = _question(request, analysis.plan.question), analysis.context.plan.window
    try:
        window = _window(request, analysis)
        reach = reach_of(window or analysis.plan.window, question)
    except ValueError as error:
        raise RequestError(f"window: {error}") from None
    if reach.duration_ms and not stored.extent.duration_ms:
        raise RequestError(
            f"window {reach} needs event times, and the stored window, {stored.extent}, has no clock"
        )
    if not stored.extent.covers(reach):
        wanted = f"window {reach}{', with its baseline,' * bool(question.baseline)}"
        raise RequestError(f"{wanted} is longer than the stored one, {stored.extent}")
    if question.validity and all(reach):
        raise RequestError("validity has no meaning for a number of baskets out of a time window")
    if question.validity and reach.size and stored.has_elements:
        raise RequestError(ELEMENTS_LEAVE_TOGETHER)
    return Asked(analysis, scope, _shards(request, scope, analysis), window, question)


def _analysis(name: str | None, analyses: Mapping[str, ServedAnalysis]) -> ServedAnalysis:
    if name is None and len(analyses) == 1:
        return next(iter(analyses.values()))
    if (name or "") in analyses:
        return analyses[name or ""]
    published = ", ".join(filter(None, analyses)) or "one analysis, which has no name"
    wanted = "name an analysis" if name is None else f"no analysis {name} is being published"
    raise RequestError(f"{wanted}: this deployment has {published}")


def _shards(request: Request, scope: Scope, analysis: ServedAnalysis) -> Collection[int]:
    context, scopes = analysis.context, analysis.plan.scopes
    if scope not in scopes:
        raise RequestError(f"this deployment has no {scope} scope, only {' and '.join(scopes)}")
    for name, value in (("partition", request.partition), ("group", request.group)):
        if value is not None and scope != name:
            raise RequestError(f"a {name} can be named only in {name} scope")
    if request.partition is not None:
        sources, wanted = context.sources, str(request.partition)
        if found := [
            n for place, n in sources.numbers.items() if wanted in (str(place), str(sources.name(n)))
        ]:
            return found
        if sources.only_topic:
            raise RequestError(f"topic {sources.only_topic} has no partition {wanted}")
        raise RequestError(f"the input has no partition {wanted}; name one as TOPIC/NUMBER")
    if request.group is not None:
        return [int(context.shards_of([request.group])[0])]
    return [analysis.home] if scope == "topic" else context.shards


def _window(request: Request, analysis: ServedAnalysis) -> Extent | None:
    window = None if request.window is None else parse_extent(request.window)
    return Extent(window.size, analysis.plan.window.duration_ms) if window and window.size else window


def _question(request: Request, own: Question) -> Question:
    """A request can lower the worker's limits, and never raise them."""
    question = with_defaults(request, own)
    query, limits = to_query(question), to_query(own)
    return replace(
        question,
        timeout=min(filter(None, (query.timeout, limits.timeout)), default=None),
        max_itemsets=min(query.max_itemsets, limits.max_itemsets),
    )
