"""The companions topic in Avro."""

import json
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest

from maxset_topics.companions import AVRO_SCHEMA, avro_record


@pytest.mark.parametrize("value", [None, "30", "-8999999999999.999999"])
def test_a_value_keeps_every_digit(value):
    worth = f',"value":{value}' if value else ""
    companion = f'{{"item":"jam","count":1,"confidence":1.0,"lift":1.0,"score":1.0{worth}}}'
    text = f'{{"version":1,"item":"tea","count":1,"baskets":1,"companions":[{companion}]}}'
    schema = json.loads(json.dumps(AVRO_SCHEMA))  # as it is registered
    fastavro.schemaless_writer(body := BytesIO(), schema, avro_record(text.encode()))
    [read] = fastavro.schemaless_reader(BytesIO(body.getvalue()), schema)["companions"]
    assert read["value"] == (value and Decimal(value))
