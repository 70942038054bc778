"""Keeps the service busy while each part is killed and restarted in turn, and its disk fills up.

    python -m benchmarks.drill [--embedded] [--short] [--only TEXT]

Then it checks that nothing was lost, doubled or left waiting. It starts its own servers on
loopback, and exits with 1 if a check fails.
"""

import argparse
import contextlib
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.drill import audit, cut_deliveries, cut_migrations, outages
from benchmarks.drill.deployment import Deployment
from benchmarks.drill.workload import Workload


def run_drill(folder, options):
    """What went wrong, if anything."""

    def chosen(faults):
        return [each for each in faults if any(text in each.name for text in options.only or [""])]

    problems = []
    with contextlib.ExitStack() as stack:
        deployment = Deployment(stack, folder, embedded=options.embedded)
        if not options.only or "migration" in options.only:
            problems += cut_migrations.run(deployment, limit=1 if options.short else None)
        if options.only == ["migration"]:
            return problems
        deployment.start()
        work = stack.enter_context(Workload(deployment, clients=3 if options.short else 8))
        faults = chosen(outages.faults(deployment)) * options.rounds
        problems += outages.run(work, faults, 0.5 if options.short else options.outage)
        work.finish_uploads()
        cuts = chosen(cut_deliveries.CUTS[: 1 if options.short else None])
        cut_deliveries.run(work, cuts)
        interruptions = len(cuts) + sum(fault.interrupts_sender for fault in faults)
        return problems + audit.run(work, interruptions, options.patience)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--embedded", action="store_true", help="On SQLite, with `perfdb up`.")
    parser.add_argument("--short", action="store_true", help="As the test suite runs it.")
    parser.add_argument("--only", action="append", help="Faults with this text in their name.")
    parser.add_argument("--outage", type=float, default=12, help="How long each part stays down.")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--patience", type=float, default=300, help="Seconds to catch up in.")
    parser.add_argument("--folder", type=Path, help="For the processes' logs.")
    options = parser.parse_args()
    # As Ctrl-C does, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    folder = options.folder or Path(tempfile.mkdtemp(prefix="perfdb-drill-"))
    print(f"The processes' logs are in {folder / 'service'}")
    problems = run_drill(folder, options)
    print("\n".join(problems) or "Nothing was lost.")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
