from maxset_topics.state import Place
from tests.pipeline.simulation import NOON, Simulation


def test_a_partition_that_must_wait_hurries_a_commit_only_once_that_would_free_it():
    world = Simulation(2, basket_by="order", max_open_lines=120)
    worker = world.start()
    world.run()
    for number in range(60):
        for partition in (0, 1):
            world.send({"order": number, "items": "tea"}, partition, stamp_ms=NOON + number)
    ahead, slowest = Place("sales", 0), Place("sales", 1)
    while worker.fetch(ahead):
        pass
    worker.workload.tick()
    assert ahead in worker.workload.paused
    assert not worker.shared.outbox.awaited

    worker.fetch(slowest)
    worker.workload.tick()
    assert worker.shared.outbox.awaited
    worker.commit()
    assert worker.workload.tick()
