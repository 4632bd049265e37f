"""Explanations, weights and baselines through `maxset mine`."""

import csv
import io
import json

from tests.support import data

LOOK = ("--explain=stalled=yes", "--weight=viewers", "--time=time", "--window=1m", "--baseline=4m")


def test_real_incidents_are_named_as_their_operators_did(maxset):
    folder = data.folder() / "incidents"
    right = named = labelled = in_first_three = 0
    for case in map(json.loads, (folder / "causes.jsonl").read_text().splitlines()):
        printed = maxset(
            "mine", folder / case["file"], f"--fields={','.join(case['fields'])}", *LOOK, "--json"
        )
        ranked, causes = json.loads(printed.out)["explanations"], {*map(frozenset, case["causes"])}
        primary = {frozenset(each["items"]) for each in ranked if each["primary"]}
        right, named, labelled = right + len(primary & causes), named + len(primary), labelled + len(causes)
        in_first_three += any(frozenset(each["items"]) in causes for each in ranked[:3])
    assert 2 * right / (named + labelled) >= 0.78
    assert in_first_three >= 43


def test_a_table_of_totals_is_explained_in_csv_with_its_lines_as_examples(maxset, tmp_path):
    rows = [
        f"{1773480600 + 60 * minute};{cdn};{stalled};{viewers}"
        for minute in range(5)
        for cdn in ("=a", "b", "c")
        for stalled, viewers in (("yes", 400 if (minute, cdn) == (4, "=a") else 10), ("no", 990))
    ]
    (file := tmp_path / "totals.csv").write_text("\n".join(["time;cdn;stalled;viewers", *rows]))
    [cause] = json.loads(maxset("mine", file, "--fields=cdn", *LOOK, "--max-explanations=1", "--json").out)[
        "explanations"
    ]
    assert (cause["items"], cause["matching"], cause["baseline_matching"]) == (["cdn==a"], 400, 40)
    assert cause["examples"] == [{"partition": 0, "offset": 26}]
    table = list(csv.DictReader(io.StringIO(maxset("mine", file, "--fields=cdn", *LOOK, "--csv").out)))
    shown = [
        (row["type"], row["count"], row["baseline_count"], row["primary"])
        for row in table
        if row["items"] == "cdn==a"
    ]
    assert shown == [("itemset", "1390", "4000", ""), ("explanation", "1390", "4000", "True")]
