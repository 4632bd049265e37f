"""Generated grocery baskets. Some habits last all year, and the others change with the season."""

import random
from typing import Literal

type Season = Literal["summer", "winter"]

# What is bought together, and by what share of shoppers in summer and in winter.
HABITS: dict[tuple[str, ...], dict[Season, float]] = {
    ("bread", "butter", "jam"): {"summer": 0.19, "winter": 0.19},
    ("cereal", "milk"): {"summer": 0.16, "winter": 0.16},
    ("basil", "parmesan", "pasta", "tomatoes"): {"summer": 0.09, "winter": 0.09},
    ("coconut milk", "curry paste", "rice"): {"summer": 0.06, "winter": 0.06},
    ("avocado", "lime", "tortillas"): {"summer": 0.12, "winter": 0.05},
    ("biscuits", "tea"): {"summer": 0.05, "winter": 0.13},
    ("buns", "burgers", "charcoal"): {"summer": 0.15, "winter": 0},
    ("cream", "strawberries"): {"summer": 0.11, "winter": 0},
    ("lemonade", "sun lotion"): {"summer": 0.07, "winter": 0},
    ("cocoa", "marshmallows"): {"summer": 0, "winter": 0.14},
    ("leeks", "potatoes", "stock"): {"summer": 0, "winter": 0.10},
    ("ginger", "honey", "lemons"): {"summer": 0, "winter": 0.08},
}
_IMPULSES = (
    *("apples", "bananas", "batteries", "candles", "carrots", "cheddar", "chocolate", "coffee", "crisps"),
    *("eggs", "flour", "flowers", "garlic", "grapes", "olives", "onions", "peanuts", "soap", "yoghurt"),
    *(item for habit in HABITS for item in habit),
)
_REMEMBERED = 0.92


class Shoppers:
    """A repeatable stream of baskets."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)

    def basket(self, season: Season) -> list[str]:
        (habit,) = self._random.choices(list(HABITS), [share[season] for share in HABITS.values()])
        planned = [item for item in habit if self._random.random() < _REMEMBERED]
        return sorted({*planned, *self._random.sample(_IMPULSES, self._random.randint(1, 3))})
