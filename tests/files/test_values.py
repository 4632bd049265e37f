"""`--value` through `maxset mine`."""

import csv
import io
import json
from decimal import Decimal

import pytest

ASKED = ("--kind=frequent", "--min-count=2", "--rank-by=value", "--value=total", "--items=sku")
TABLES = {
    "--basket-by=order": "order,sku,total\n1,tea,0.1\n2,jam,\n1,jam,1200\n2,tea,0.15\n2,tea,0.05\n3,egg,9\n",
    "--item-separator=|": "order,sku,total\n1,tea|jam,0.1|1200\n2,jam|tea|tea,|0.15|0.05\n3,egg|ham,\n",
}
EXPECTED = [("jam, tea", "1200.3"), ("jam", "1200"), ("tea", "0.3")]


@pytest.mark.parametrize("layout", TABLES)
def test_a_table_is_ranked_by_value_in_every_format(maxset, tmp_path, layout):
    (file := tmp_path / "orders.csv").write_text(TABLES[layout])
    rows = csv.DictReader(io.StringIO(maxset("mine", file, layout, *ASKED, "--csv").out))
    assert [(row["items"], row["value"]) for row in rows] == EXPECTED
    printed = json.loads(maxset("mine", file, layout, *ASKED, "--json").out, parse_float=Decimal)
    assert [each["value"] for each in printed["itemsets"]] == [Decimal(value) for _, value in EXPECTED]
    assert "1,200.30  jam, tea" in maxset("mine", file, layout, *ASKED).out


def test_a_bad_value_names_its_row(maxset, tmp_path):
    (file := tmp_path / "orders.csv").write_text('order,sku,total\n1,tea,2\n1,jam,"1,50"\n')
    failure = maxset("mine", file, "--basket-by=order", *ASKED).failure
    assert "row 3: at total, a value must be a decimal number" in failure
