import csv
import gzip
import json
import random
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from tests.support.brute import brute, ordered
from tests.support.command import MAXSET
from tests.support.command import maxset as in_a_process

rng = random.Random(2)
BASKETS = [rng.sample("abcdefgh", rng.randint(1, 5)) for _ in range(300)]
TEXT = "".join(" ".join(basket) + "\n" for basket in BASKETS)


@pytest.fixture
def mine(maxset):
    Path("a.dat").write_text(TEXT)

    def mine(*arguments):
        outcome = maxset("mine", *arguments, "--json")
        assert outcome.failure is None
        return [json.loads(line) for line in outcome.out.splitlines()]

    return mine


def itemsets(snapshot):
    return [(tuple(itemset["items"]), itemset["count"]) for itemset in snapshot["itemsets"]]


def write_lines(records):
    Path("a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "a.jsonl"


@pytest.mark.parametrize("engine", ["maxset", "clostream"])
@pytest.mark.parametrize("kind", ["maximal", "closed", "frequent", "minimal_infrequent"])
def test_a_count_window_holds_the_last_baskets(mine, kind, engine):
    [snapshot] = mine("a.dat", "--window=100", "--min-support=7%", "--kind", kind, "--engine", engine)
    assert (snapshot["version"], snapshot["baskets"], snapshot["min_count"]) == (1, 100, 7)
    assert itemsets(snapshot) == ordered(brute(BASKETS[-100:], kind, 7))


def test_query_options(mine):
    [snapshot] = mine("a.dat", "--top=5", "--kind=frequent", "--min-size=2", "--max-size=3", "--containing=a")
    expected = brute(BASKETS, "frequent", 1, top=5, min_size=2, max_size=3, containing="a")
    assert itemsets(snapshot) == ordered(expected)[:5]


def test_rules_counts_and_validity(mine):
    Path("b.csv").write_text("salsa,chips\n" * 3 + "chips\nmilk\n")
    flags = ["--min-count=2", "--min-confidence=0.75", "--count=milk", "--count=milk,chips", "--validity"]
    [snapshot] = mine("b.csv", "--window=5", *flags)
    rules = [(rule["antecedent"], rule["confidence"], rule["conviction"]) for rule in snapshot["rules"]]
    assert rules == [(["salsa"], 1.0, None), (["chips"], 0.75, pytest.approx(1.6))]
    assert [count["count"] for count in snapshot["counts"]] == [1, 0]
    assert "valid_for" in snapshot["itemsets"][0]


def test_each_group_has_a_window(mine):
    file = write_lines({"store": number % 3, "items": basket} for number, basket in enumerate(BASKETS))
    snapshots = mine(file, "--group-by=store", "--window=40", "--min-count=5")
    assert [(snapshot["group"], itemsets(snapshot)) for snapshot in snapshots] == [
        (str(store), ordered(brute(BASKETS[store::3][-40:], "maximal", 5))) for store in range(3)
    ]


@pytest.mark.parametrize(("until", "clock"), [([], 1299), (["--until=1970-01-01T00:20:00Z"], 1200)])
def test_a_time_window_takes_rows_in_any_order(mine, until, clock):
    times = random.Random(1).sample(range(1000, 1300), 300)
    file = write_lines({"ts": time, "items": basket} for time, basket in zip(times, BASKETS, strict=True))
    [snapshot] = mine(file, "--time=ts", "--window=1m", "--min-count=4", *until)
    held = [basket for time, basket in zip(times, BASKETS, strict=True) if clock - 60 < time <= clock]
    assert itemsets(snapshot) == ordered(brute(held, "maximal", 4))
    assert snapshot["time_bounds"] == {"after_ms": (clock - 60) * 1000, "clock_ms": clock * 1000}


def test_a_wrong_date_cannot_empty_a_time_window(mine, maxset):
    file = write_lines({"ts": f"{year}-03-14T09:30:00Z", "items": ["tea"]} for year in (2020, 2202, 2020))
    assert "line 2: the time is in the future" in maxset("mine", file, "--time=ts", "--window=1h").failure
    assert mine(file, "--time=ts", "--window=1h", "--skip-bad")[0]["baskets"] == 2


def test_a_table_and_csv_keep_items_as_text(maxset):
    file = write_lines([["=1+1", "\x1b[2J"]])
    table = maxset("mine", file).out
    assert "=1+1" in table
    assert "\x1b" not in table
    [row] = csv.DictReader(maxset("mine", write_lines([["=1+1"]]), "--csv").out.splitlines())
    assert (row["items"], row["count"]) == ("'=1+1", "1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.dat"], "cannot read absent.dat"),
        (["two\nlines\x1b.dat"], r"cannot read two\nlines\x1b.dat"),
        (["."], "Is a directory"),
        (["a.dat", "--window=15m"], "needs --time"),
        (["a.dat", "--time=ts"], "--time needs"),
        (["a.dat", "--time=ts", "--window=1m", "--until=noon"], "--until"),
        (["a.dat", "--items=a["], "JMESPath"),
        (["a.dat", "--encoding=klingon"], "--encoding"),
        (["a.dat", "--engine=clostream", "--group-by=store"], "--group-by"),
    ],
)
def test_a_mistake_gives_one_line(maxset, arguments, cause):
    outcome = maxset("mine", *arguments)
    assert cause in outcome.failure
    assert "\n" not in outcome.failure
    assert outcome.out == ""


def test_the_encoding_of_the_workers_topic_does_not_apply_to_a_file(mine):
    Path("shared.toml").write_text('format = "avro"\nregistry_url = "http://127.0.0.1:1"\n')
    assert mine(write_lines([["tea"]]), "--config=shared.toml")[0]["baskets"] == 1


def test_compressed_standard_input(mine):
    command = [*MAXSET, "mine", "-", "--json"]
    piped = subprocess.run(command, input=gzip.compress(TEXT.encode()), capture_output=True, check=True)
    assert json.loads(piped.stdout)["itemsets"] == mine("a.dat")[0]["itemsets"]


def test_memory_follows_the_window_and_not_the_file(mine):
    def peak(lines):
        Path("long.dat").write_text("".join(f"item{number} tea jam\n" for number in range(lines)))
        tracemalloc.start()
        try:
            assert mine("long.dat", "--window=1000")[0]["baskets"] == 1000
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1000)
    assert peak(300_000) < 1.5 * peak(30_000)


@pytest.mark.parametrize(
    "other", ["Café's", "café's.", " café's", "cafe\u0301's", "café\u2019s", "\uff43afé's"]
)
def test_items_that_look_alike_stay_apart(maxset, other):
    file = write_lines({"items": [item]} for item in ("café's", "tea", other))
    outcome = maxset("mine", file, "--min-count=1", "--json")
    assert len(json.loads(outcome.out)["itemsets"]) == 3


@pytest.mark.parametrize("output", [[], ["--csv"]], ids=["table", "CSV"])
def test_what_the_locale_cannot_spell_is_escaped(tmp_path, output):
    (tmp_path / "baskets.dat").write_text("thé 茶\n", encoding="utf-8")
    done = in_a_process("mine", tmp_path / "baskets.dat", *output, env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert (done.returncode, done.stderr) == (0, "")
    assert r"th\xe9, \u8336" in done.stdout
