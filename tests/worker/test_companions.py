"""The manual's walk from an orders topic to a key-value store."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

import msgspec
from redis import ConnectionError as RedisDown
from redis import Redis

from maxset_topics import layout
from maxset_topics.messages import KeyedCompanions
from tests.support.command import maxset
from tests.support.companions import by_count, lists_of
from tests.support.kafka import free_port
from tests.support.needs import program
from tests.support.schemas import VALIDATORS
from tests.support.subscriber import read_topic
from tests.support.workers import flags, wait_until

ROOT = Path(__file__).parents[2]
WINDOW = 200


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def decoded(values):
    return {key.decode(): msgspec.json.decode(value, type=KeyedCompanions) for key, value in values if value}


def test_a_dictionary_and_redis_end_equal_to_a_recount_though_workers_are_killed(deploy, tmp_path):
    [settings] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/bought-together.md").read_text(), re.DOTALL)
    (config := tmp_path / "shop.toml").write_text(settings)
    quick = {"idle_after": 0.5, "window": WINDOW, "min_count": None, "rank_by": "count"}
    deployment, random, port = deploy(config=config, **quick), Random(3), free_port()
    bootstrap, topic, orders = deployment.bootstrap, f"{deployment.name}.companions", []

    def shop(first_sku):
        for _ in range(WINDOW // 2 + 20):
            orders.append({f"sku{first_sku + int(random.expovariate(0.1))}" for _ in range(4)})
            deployment.send({"lines": [{"sku": sku} for sku in orders[-1]]}, None)
        deployment.sender.flush()

    def dictionary():
        return decoded({each.key(): each.value() for each in read_topic(bootstrap, topic)}.items())

    def in_redis():
        with suppress(RedisDown), Redis("127.0.0.1", port) as store:
            return decoded((key.removeprefix(b"companions:"), store.get(key)) for key in store.scan_iter())
        return {}

    def converges(read):
        wait_until(lambda: lists_of(read()) == by_count(orders[-WINDOW:], 10), "the recount", pause=0.3)

    workers = [deployment.workers.start() for _ in range(2)]
    shop(0)
    deployment.next_snapshot()
    server = (program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", "")
    copying = (sys.executable, ROOT / "examples/companions_to_redis.py", bootstrap, topic)
    with running(*server, cwd=tmp_path), running(*copying, f"redis://127.0.0.1:{port}"):
        for era in (1, 2):
            shop(100 * era)
            workers.pop(0).kill()
            shop(100 * era)
            workers += [deployment.workers.start()] if era == 2 else []
            converges(dictionary)
        converges(in_redis)

    records = read_topic(bootstrap, topic)
    assert any(each.value() is None for each in records)
    for value in filter(None, (each.value() for each in records)):
        VALIDATORS["keyedcompanions"].validate(json.loads(value))
    assert layout.check_config(deployment.admin, layout.OwnTopic("companions", topic, 1), 30) == {}
    asked = {"bootstrap": bootstrap, "name": deployment.name, "cart": "sku200", "companions": 3, "json": True}
    suggestions = json.loads(maxset("snapshot", *flags(asked)).stdout)["suggestions"]
    best = by_count(orders[-WINDOW:], 3)["sku200"][2]
    assert [(each["item"], each["count"]) for each in suggestions] == best
