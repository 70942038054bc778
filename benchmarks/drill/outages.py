"""Takes one part away at a time while clients upload, and sees what they get."""

import signal
import statistics
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.drill.deployment import FAR, NEAR
from testbed.forge_stand_in import Answer
from testbed.servers import wait_for


class Fault(NamedTuple):
    name: str
    stop: Callable
    restart: Callable
    outcome: str = "stored"
    """What each client must get while it lasts."""
    gradual: bool = False
    """Uploads may still be stored before that, as into space that a file has already."""
    interrupts_sender: bool = False
    worker: str = NEAR
    """The one that is running a job when it begins."""


def faults(deployment):
    service, smtp = deployment.service, deployment.smtp

    def process(title, name, outcome="stored", **fields):
        kill, start = partial(service.kill, name), partial(service.start, name)
        return Fault(title, kill, start, outcome, **fields)

    def receivers_answer(status):
        def refuse(_):
            if status != 200:
                raise Answer(status, "Unavailable")

        deployment.webhook.status = deployment.chat.status = status
        deployment.forge.before = refuse

    common = [
        Fault("channels and forge", *(partial(receivers_answer, n) for n in (503, 200))),
        Fault("mail server", smtp.kill, smtp.start, interrupts_sender=True),
        process("benchmark worker", NEAR),
        process("worker without Redis", FAR, worker=FAR),
        *_full_disk(deployment),
    ]
    if deployment.embedded:
        return [*common, process("perfdb up, kill -9", "up", "no answer", interrupts_sender=True)]
    postgres, redis = deployment.postgres, deployment.redis

    def redis_gets(number):
        return lambda: redis.process.send_signal(number)

    return [
        *common,
        process("gunicorn", "web", "no answer", worker=FAR),
        process("analysis worker", "analysis", interrupts_sender=True),
        process("beat", "beat"),
        Fault("Redis, losing its data", redis.kill, redis.start),
        Fault("Redis, hanging", redis_gets(signal.SIGSTOP), redis_gets(signal.SIGCONT)),
        Fault("PostgreSQL", postgres.kill, postgres.start, "503", interrupts_sender=True),
    ]


def _full_disk(deployment):
    if not deployment.disk.can_fill:
        print("The full disk is left out, as this account may not mount a tmpfs.")
        return []

    def free():
        deployment.disk.free()
        # With no room for its log it stops, and whatever supervises it starts it again.
        if not deployment.embedded:
            deployment.postgres.start()

    fill = deployment.disk.fill
    return [Fault("full disk", fill, free, "503", gradual=True, interrupts_sender=True)]


def run(work, chosen, seconds):
    """What went wrong, if anything."""
    print(f"{'down':24} {'uploads meanwhile':26} median  slowest  sweeping again")
    return [problem for fault in chosen for problem in _inject(work, fault, seconds)]


def _inject(work, fault, seconds):
    work.occupy_workers(fault.worker)
    fault.stop()
    start = time.monotonic()
    time.sleep(seconds)

    def has_tried(client):
        tries = work.attempts(start, [client])
        return any(each.outcome != "stored" for each in tries) if fault.gradual else tries

    wait_for(lambda: all(map(has_tried, work.clients)), "each client's try")
    attempts = work.attempts(start)
    fault.restart()
    restarted, gauges = time.time(), work.deployment.gauges
    wait_for(lambda: gauges().get("last_tick_timestamp_seconds", 0) > restarted, "a sweep")

    outcomes = Counter(attempt.outcome for attempt in attempts)
    waits = [attempt.seconds for attempt in attempts]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    times = f"{statistics.median(waits):4.2f} s  {max(waits):5.2f} s"
    print(f"{fault.name:24} {counts:26} {times}  {time.time() - restarted:5.1f} s")
    if set(outcomes) - ({"stored"} if fault.gradual else set()) != {fault.outcome}:
        yield f"{fault.name}: uploads got {dict(outcomes)}"
