"""Plain, interpreted versions of the papers' algorithms and their baselines, and the papers' experiments."""
