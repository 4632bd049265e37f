from tests.history.kit import MIDNIGHT, Sale, write_topic
from tests.security.test_acls import user_with
from tests.support.command import maxset
from tests.support.workers import flags


def test_replay_needs_only_to_read_its_topic(secured, name):
    write_topic(secured.bootstrap, name, [[Sale(MIDNIGHT, ["tea"])]])
    login = user_with(secured, name, [["reader", "topic", name, "literal", "Read"]])
    done = maxset("replay", f"--topic={name}", "--every=1d", "--from=2026-03-02", *flags(login))
    assert (done.returncode, done.stderr) == (0, "")
    assert "1 maximal itemset in 1 basket" in done.stdout
