"""A stock Faust agent that reads each record and does not even parse it."""

import faust
import stopwatch

app = faust.App(
    stopwatch.GROUP, broker=f"kafka://{stopwatch.BOOTSTRAP}", value_serializer="raw", web_enabled=False
)


@app.agent(app.topic(stopwatch.TOPIC))
async def read(records):
    async for record in records:
        stopwatch.count(record)


faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()
