"""The TOML file's tables of analyses and inputs."""

import pytest

from maxset_consumer.settings import SettingsError, WorkerSettings, load_each
from maxset_consumer.settings.analysis import from_text
from maxset_consumer.settings.worker import Proposal


@pytest.fixture
def loaded(tmp_path):
    def read(text, **flags):
        (tmp_path / "maxset.toml").write_text(text)
        found = load_each(WorkerSettings, {"bootstrap": "unused"} | flags, tmp_path / "maxset.toml")
        return {settings.analysis_name: settings for settings in Proposal(found).analyses}

    return read


TWO = """
topic = "sales"
window = "1h"
min_support = 0.1
[analysis.hour]
[analysis.day]
window = "1d"
min_count = 5
"""


def test_keys_outside_the_tables_flags_and_variables_are_the_defaults_of_each(loaded, monkeypatch):
    monkeypatch.setenv("MAXSET_WINDOW", "2h")
    hour, day = loaded(TWO, kind="closed").values()
    assert (str(hour.window), hour.min_support, hour.kind) == ("2 h", 0.1, "closed")
    assert (str(day.window), day.min_support, day.min_count, day.kind) == ("1 d", None, 5, "closed")


def test_flags_override_an_analysis_that_is_chosen_and_name_one_that_has_no_table(loaded):
    [day] = loaded(TWO, analysis="day", window="3d").values()
    assert (day.analysis_name, str(day.window), day.min_count) == ("day", "3 d", 5)
    assert list(loaded('topic = "sales"', analysis="only")) == ["only"]


def test_an_input_has_its_own_paths_and_its_filters_hold_beside_those_of_an_analysis(loaded):
    sku, kind = loaded("""
        items = "skus"
        [input.eu.web]
        where = "status=paid"
        [input.till]
        items = "lines[*].code"
        [analysis.sku]
        [analysis.kind]
        items = "kinds"
        where = "country=UK"
        input.till.items = "lines[*].kind"
        """).values()
    assert sku.topic == kind.topic == ("eu.web", "till")
    assert [(r.items, r.where) for r in (*sku.readings, *kind.readings)] == [
        ("skus", ("status=paid",)),
        ("lines[*].code", ()),
        ("kinds", ("status=paid", "country=UK")),
        ("lines[*].kind", ("country=UK",)),
    ]


def test_empty_text_takes_a_default_away(loaded):
    text = 'topic = "a"\ngroup_by = "store"\nwhere = "x=1"\n[analysis.all]\ngroup_by = ""\ninput.a.where = ""'
    [only] = loaded(text).values()
    assert (only.scopes[0], only.reading("a").where) == ("topic", ())


def test_each_input_may_have_its_own_path_of_the_group(loaded):
    [only] = loaded('[input.web]\ngroup_by = "site"\n[input.till]\ngroup_by = "store"').values()
    assert (only.scopes, only.reading("web").group_by, only.reading("till").group_by) == (
        ("group",),
        "site",
        "store",
    )


def test_another_worker_reads_the_same_settings_back_whatever_its_variables_and_gets_no_secret(
    loaded, monkeypatch
):
    text = 'topic = ["a", "b-*"]\nwindow = "1.5s"\nwhere = ["x=1,2", "y=3"]\n[input.a]\nitems = "skus"'
    [own] = loaded(text, registry_url="http://user:hunter2@registry.invalid", count="a,b\nc").values()
    monkeypatch.setenv("MAXSET_FIELDS", "other")
    other = from_text(own.as_text())
    assert (other.meaning, other.window, other.full_question()) == (
        own.meaning,
        own.window,
        own.full_question(),
    )
    assert type(other.full_question()) is type(own.full_question())
    assert "hunter2" not in own.as_text()


def test_two_conditions_do_not_mean_what_one_with_a_comma_does(loaded):
    [one], [two] = (
        loaded(f'topic = "a"\nwhere = {where}').values() for where in (["x=1,y=2"], ["x=1", "y=2"])
    )
    assert one.meaning != two.meaning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[analysis.a]\nwindw = 5", r"unknown setting 'windw' in \[analysis.a\]; did you mean window"),
        ('[analysis.a]\nbootstrap = "x"', r"bootstrap cannot be set in \[analysis.a\]"),
        ("[input.sales]\nwindow = 5", r"window cannot be set in \[input.sales\]"),
        ("[analysis.a]\nwindow = 0", "analysis a: --window: a window cannot be empty"),
        ('[analysis."a/b"]', "a name has up to 64"),
        ("[analysis]\nwindow = 5", "analysis.window must be a table"),
        ('[input.sale]\nitems = "x"', r"\[input.sale\] is none of the topics"),
        ('[input.sales]\nitems = "x"\n[analysis.a]\nitems = "y"', r"sets items too; say which holds"),
        ('[input.sales]\nwhere = "k=1,2"\n[analysis.a]\nwhere = "k=1"', r"sets where too"),
        (
            '[analysis.a]\ntopic = "sales,web"\ninput.web.group_by = "x"',
            "group_by for every input or for none",
        ),
        (
            "[analysis.a]\nidle_after = 1\n[analysis.b]",
            "a and b share their baskets, so need the same --idle-after",
        ),
        ("\n".join(f"[analysis.a{number}]" for number in range(51)), "may have 50 analyses"),
    ],
)
def test_a_wrong_table_is_named(loaded, text, cause):
    with pytest.raises(SettingsError, match=cause):
        loaded(f'topic = "sales"\n{text}')


def test_a_choice_that_the_file_lacks_is_named(loaded):
    with pytest.raises(SettingsError, match="--analysis week: the file has only hour, day"):
        loaded(TWO, analysis="week")
