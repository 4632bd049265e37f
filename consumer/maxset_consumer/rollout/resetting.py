"""Gives analyses new, empty stores in place of damaged ones."""

from collections.abc import Collection

from msgspec.structs import replace

from maxset.errors import MaxsetError
from maxset_topics.catalogue import Catalogue, Deployed


def with_fresh_stores(catalogue: Catalogue, names: Collection[str]) -> Catalogue:
    """A store that an analysis which is not named also uses stays as it is."""
    deployed = [*catalogue.serving.items(), *catalogue.target.items()]
    known = sorted({name for name, _ in deployed if name})
    for name in set(names) - {*known}:
        raise MaxsetError(
            f"the deployment has no analysis {name}; it has {', '.join(known) or 'none by name'}"
        )
    named, others = (
        {each.store for name, each in deployed if (name in names) == side} for side in (True, False)
    )
    fresh = {old: number for number, old in enumerate(sorted(named - others), catalogue.next_store)}

    def moved(analyses: dict[str, Deployed]) -> dict[str, Deployed]:
        return {
            name: replace(each, store=fresh.get(each.store, each.store)) for name, each in analyses.items()
        }

    return replace(
        catalogue,
        revision=catalogue.revision + 1,
        target=moved(catalogue.target),
        serving=moved(catalogue.serving),
        stores={
            fresh.get(number, number): replace(store, is_rebuild=True, seed=None)
            if number in fresh
            else store
            for number, store in catalogue.stores.items()
        },
        next_store=catalogue.next_store + len(fresh),
    )
