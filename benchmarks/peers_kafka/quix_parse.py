"""Quix Streams with its defaults, parsing each record as JSON and doing nothing else."""

import stopwatch
from quixstreams import Application

app = Application(stopwatch.BOOTSTRAP, consumer_group=stopwatch.GROUP, auto_offset_reset="earliest")
app.dataframe(app.topic(stopwatch.TOPIC, value_deserializer="json")).update(stopwatch.count)
app.run()
