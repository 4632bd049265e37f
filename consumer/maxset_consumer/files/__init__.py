"""Baskets out of files, for `maxset mine` and `maxset produce`."""

from maxset_consumer.files.reader import BasketFile, collect_garbage_rarely
from maxset_consumer.files.settings import FileSettings
from maxset_consumer.files.source import FileError

__all__ = ["BasketFile", "FileError", "FileSettings", "collect_garbage_rarely"]
