"""`python -m tests.fetch` has Maven fetch every server that the tests run, so that no test waits for it."""

from tests.cdc.connect import connector_jars
from tests.cdc.debezium import POM
from tests.support.apicurio import apicurio_archive
from tests.support.kafka import kafka_jars

if __name__ == "__main__":
    kafka_jars()
    connector_jars(POM)
    apicurio_archive()
