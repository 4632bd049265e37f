"""Every setting, declared once. Each is a flag, a `MAXSET_*` variable and a key of the TOML file."""

from maxset_consumer.settings.base import Settings, SettingsError
from maxset_consumer.settings.connection import ConnectionSettings
from maxset_consumer.settings.loading import load, load_each
from maxset_consumer.settings.mining import QuestionSettings, WindowSettings
from maxset_consumer.settings.shape import ShapeSettings
from maxset_consumer.settings.worker import WorkerSettings

__all__ = [
    "ConnectionSettings",
    "QuestionSettings",
    "Settings",
    "SettingsError",
    "ShapeSettings",
    "WindowSettings",
    "WorkerSettings",
    "load",
    "load_each",
]
