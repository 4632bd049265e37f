import pytest

from maxset_consumer.settings import SettingsError, WorkerSettings, load
from maxset_consumer.settings.worker import Proposal

BASE = {"bootstrap": "127.0.0.1:1", "topic": "orders"}


def settings(config=None, **flags):
    return load(WorkerSettings, BASE | flags, config)


def test_flags_override_variables_which_override_the_file(tmp_path, monkeypatch):
    config = tmp_path / "maxset.toml"
    config.write_text(
        '\ufeffevery = "1m"\nwindow = 5\nmin-support = 0.5\nkind = "closed"\nexclude = ["a,b"]\n'
    )
    monkeypatch.setenv("MAXSET_WINDOW", "15m")
    monkeypatch.setenv("MAXSET_KIND", "frequent")
    chosen = settings(config, kind="maximal", min_count="3")
    assert (chosen.every, chosen.window, chosen.kind) == (60, (None, 900_000), "maximal")
    assert (chosen.min_support, chosen.min_count, chosen.exclude) == (None, 3, ("a,b",))


@pytest.mark.parametrize(
    ("text", "extent"),
    [
        ("100_000", (100_000, None)),
        ("100,000", (100_000, None)),
        ("1.5h", (None, 5_400_000)),
        ("Landmark", (None, None)),
    ],
)
def test_window_spellings(text, extent):
    assert settings(window=text).window == extent


def test_percentages_are_exact_and_lists_may_be_quoted():
    chosen = settings(min_support="0.7%", count='a,b\n"c,d",e')
    assert (chosen.min_support, chosen.count) == (0.007, (("a", "b"), ("c,d", "e")))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"window": "1M"}, "--window: expected a number of baskets"),
        ({"window": "0"}, "--window: a window cannot be empty"),
        ({"window": "1.5"}, "--window: expected a number of baskets"),
        ({"every": "soon"}, "--every: expected a duration"),
        ({"min_support": "5"}, "--min-support"),
        ({"min_support": "0.1", "min_count": "2"}, "not both"),
        ({"scope": "group"}, "allow topic and partition"),
        ({"state_topic": "orders"}, "different names"),
        ({"topic": "my orders"}, "neither a topic's name nor a pattern"),
        ({"topic": "^orders-("}, "no regular expression"),
        ({"time": "ts"}, "--time needs"),
        ({"sasl_password_file": "/no/such/file"}, "--sasl-password-file: cannot read"),
    ],
)
def test_a_wrong_setting_is_named(flags, cause):
    with pytest.raises(SettingsError, match=cause):
        Proposal([settings(**flags)])


def test_a_misspelled_key_is_refused(tmp_path):
    (tmp_path / "maxset.toml").write_text("min_suport = 0.1")
    with pytest.raises(SettingsError, match="did you mean min_support"):
        settings(tmp_path / "maxset.toml")


def test_secrets_are_never_shown(tmp_path):
    (tmp_path / "secret").write_text("hunter2\n")
    chosen = settings(sasl_password_file=str(tmp_path / "secret"), kafka="sasl.password=hunter2")
    assert chosen.sasl_password_file.get_secret_value() == "hunter2"
    assert "hunter2" not in repr(chosen)
    with pytest.raises(SettingsError, match="NAME=VALUE") as error:
        settings(kafka="hunter2")
    assert "hunter2" not in str(error.value)
