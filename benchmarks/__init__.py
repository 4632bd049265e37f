"""maxset beside its peers. Run with `python -m benchmarks`."""
