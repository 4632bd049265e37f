"""The faults. Each is a function that does one kind of harm to a deployment."""

import signal
import threading
import time
from functools import partial

from tests.faults.deployment import SESSION_SECONDS
from tests.faults.launcher import MOMENTS, set_trap
from tests.faults.modes import Mode
from tests.support.workers import PATIENCE

FLOOD_REQUESTS = 40
_broker_turn = threading.Lock()  # deployments that run side by side share the broker


def kill(deployment):
    """kill -9 at a random moment. Half the time another worker is there to take over."""
    deployment.grow(deployment.random.randint(1, 2))
    time.sleep(deployment.random.random())
    deployment.take_victim().kill()


def kill_all(deployment):
    while deployment.live:
        deployment.take_victim().kill()


def trap(deployment, moment, signal_number):
    victim = deployment.take_victim()
    pending = set_trap(deployment.folder, victim.process.pid, moment, signal_number)
    deployment.wait(lambda: not pending.exists() or victim.require_alive(), f"a commit to reach {moment}")
    return victim


def kill_in_commit(deployment, moment):
    trap(deployment, moment, signal.SIGKILL).process.wait(PATIENCE)


def stall(deployment, moment=None):
    """Freeze a worker until another has taken over its partitions and moved on, then wake it."""
    deployment.grow(2)
    if moment:
        victim = trap(deployment, moment, signal.SIGSTOP)
    else:
        victim = deployment.take_victim()
        victim.stall()
    time.sleep(SESSION_SECONDS)
    deployment.recover()
    victim.resume()
    deployment.live.append(victim)
    time.sleep(1)  # until it notices, it still claims its old partitions
    deployment.grow(2)


def terminate(deployment):
    deployment.terminate(deployment.take_victim())


def scale(deployment):
    """From one worker to three and back."""
    for count in (1, 3, 1):
        while len(deployment.live) > count:
            terminate(deployment)
        deployment.grow(count)
        deployment.recover()


def redeploy(deployment):
    """A rolling update to another analysis beside the main one. The next fault may find it unfinished."""
    random, settings = deployment.random, deployment.workers.settings
    neighbours = [each for each in deployment.mode.neighbours if each != deployment.neighbour]
    deployment.neighbour = random.choice(neighbours)
    deployment.grow(random.randint(1, 2))
    settings["config"] = deployment.config(deployment.mode, deployment.neighbour)
    for old in list(deployment.live):
        deployment.grow(len(deployment.live) + 1)
        deployment.live.remove(old)
        random.choice([deployment.terminate, type(old).kill])(old)
    if random.random() < 0.7:
        deployment.wait(
            lambda: not any(w.metric("maxset_pending_settings") for w in deployment.live), "the rollout"
        )


def mistaken_worker(deployment):
    """For a while, one worker is started with a much shorter window."""
    settings, right = deployment.workers.settings, deployment.workers.settings["config"]
    deployment.grow(1)
    settings["config"] = deployment.config(Mode("mistake", size=2))
    deployment.grow(len(deployment.live) + 1)
    settings["config"] = right
    deployment.recover()
    deployment.terminate(deployment.live.pop())


def restart_broker(deployment):
    with _broker_turn:
        deployment.kafka.restart()


def flood(deployment):
    """Requests for every itemset and rule of a window that holds a wide basket."""
    deployment.traffic.wide_basket()
    deployment.recover()
    for _ in range(FLOOD_REQUESTS):
        deployment.request(kind="frequent", min_count=1, rules=True, max_rules=5)


FAULTS = {
    "kill": kill,
    "kill_all": kill_all,
    **{f"kill_{moment}": partial(kill_in_commit, moment=moment) for moment in MOMENTS},
    "stall": stall,
    "stall_after_write": partial(stall, moment="after_write"),
    "stall_after_send_offsets": partial(stall, moment="after_send_offsets"),
    "terminate": terminate,
    "scale": scale,
    "redeploy": redeploy,
    "mistaken_worker": mistaken_worker,
    "restart_broker": restart_broker,
    "aborted_transactions": lambda deployment: deployment.traffic.transactions(),
    "poison": lambda deployment: deployment.traffic.poison(),
    "flood": flood,
}
