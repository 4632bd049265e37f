"""A real worker's page over TLS and SASL, for a user who may only read, and in an outage."""

from playwright.sync_api import expect

from tests.page.kit import both_widths, expect_status, running_ui
from tests.security.secured import PASSWORD, TRUSTED, Secured
from tests.support.kafka import create_topic
from tests.support.subscriber import Sender
from tests.support.workers import Workers

BASKETS = [{"items": ["bread", "jam"]}] * 30 + [{"items": ["bread", "jam", "tea"]}] * 10


def test_signing_in_reading_only_and_a_broker_outage(tmp_path, name, page):
    cluster = Secured(tmp_path)
    (tmp_path / "password").write_text(PASSWORD)
    password = {"sasl_password_file": tmp_path / "password"}
    with cluster.kafka:
        cluster.add_user("reader")
        for topic in ("results", "status"):
            cluster.allow("reader", "topic", f"{name}.{topic}", "literal", "Read")
        create_topic(cluster.bootstrap, name, 1)
        Sender(cluster.bootstrap, name).send_all(BASKETS)
        as_worker = cluster.sasl("PLAIN", TRUSTED) | password
        as_reader = cluster.sasl("SCRAM-SHA-512", "reader") | password
        with (
            Workers(name=name, topic=name, every=1, **as_worker) as workers,
            running_ui(name=name, **as_reader) as ui,
        ):
            workers.start()
            for _ in both_widths(page, f"{ui.address}/?search=jam"):
                expect(page.locator("#status")).to_have_text("Live")
                expect(page.locator("#companions")).to_contain_text(
                    f"not allowed to use topic {name}.requests"
                )
                expect(page.locator("#companions .at_least-cell")).to_have_text(["10", "10"])

            cluster.kafka.kill()
            expect_status(page, "No broker", "Kafka does not answer")
            expect(page.locator("#itemsets .count-cell")).to_have_text(["10"])
            cluster.kafka.restart()
            Sender(cluster.bootstrap, name).send_all(BASKETS)
            expect(page.locator("#itemsets .count-cell")).to_have_text(["20"])
            expect_status(page, "Live")
            assert PASSWORD not in ui.text + page.content()
