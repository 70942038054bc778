"""Measures each cost at two sizes, ten times apart, on an empty database.

    python -m benchmarks.growth [COST...] [--postgres] [--source FOLDER]

FOLDER is a checkout of another version of perfdb to measure.
"""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

from testbed.servers import Postgres
from testbed.service import Service

SIZES = {
    "alert": 500,
    "chart": 2_000,
    "newest_first": 90,
    "retention": 200,
    "download": 20_000,
    "join_param": 30,
    "join_runners": 30,
}
# By its path, as another checkout has a `benchmarks` package of its own.
CALL = "import runpy; runpy.run_path({file!r})['measure']({cost!r}, {size})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("costs", nargs="*", metavar="COST", help=", ".join(SIZES))
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--source", type=Path)
    options = parser.parse_args()
    if unknown := set(options.costs) - SIZES.keys():
        parser.error(f"no such cost: {', '.join(unknown)}")
    file = str(Path(__file__).with_name("costs.py"))
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() if options.postgres else nullcontext() as postgres,
    ):
        variables = {"DATABASE_URL": postgres.url()} if postgres else {}
        variables |= {"PYTHONPATH": str(options.source.resolve())} if options.source else {}
        service = Service(folder, **variables)
        service.run("manage", "migrate")
        for cost in options.costs or SIZES:
            for size in (SIZES[cost], 10 * SIZES[cost]):
                figures = service.shell(CALL.format(file=file, cost=cost, size=size))
                print(f"{cost} at {size:,}: {figures}", flush=True)


if __name__ == "__main__":
    main()
