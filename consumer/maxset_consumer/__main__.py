"""Runs the command line as `python -m maxset_consumer`."""

from maxset_consumer.cli import main

main()
