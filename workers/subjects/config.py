"""perfdb.toml, in which a repository describes its suites."""

import re
import tomllib

from msgspec import Struct

from perfdb.formats import ReadOptions
from perfdb.measure.codec import convert
from perfdb.measure.errors import InvalidInput

FILE_NAME = "perfdb.toml"


class SuiteConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """Either `command`, which writes results, or `module`, which holds harness cases."""

    command: str | None = None
    module: str | None = None
    build: str | None = None
    python: str | None = None
    env: dict[str, str] = {}
    file_format: str | None = None
    unit: str | None = None
    better: str | None = None
    times: str | None = None
    dates: str | None = None
    decimal: str | None = None

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            self.file_format, self.unit, self.better, self.times, self.dates, self.decimal
        )


def read_suites(text: str) -> dict[str, SuiteConfig]:
    try:
        # Editors on Windows put a byte order mark first.
        tables = tomllib.loads(text.removeprefix("\ufeff")).get("suites")
        if not isinstance(tables, dict) or not tables:
            raise InvalidInput("there is no [suites.NAME] table")
        return {name: _suite(table, f"suites.{name}") for name, table in tables.items()}
    except (tomllib.TOMLDecodeError, InvalidInput) as error:
        raise InvalidInput(str(error), FILE_NAME) from None


def is_module_name(text: str) -> bool:
    return re.fullmatch(r"[\w-]+(\.[\w-]+)*", text) is not None


def _suite(table: object, field: str) -> SuiteConfig:
    suite = convert(table, SuiteConfig, field)
    if bool(suite.command) == bool(suite.module):
        raise InvalidInput("give either command or module", field)
    if suite.module and (not is_module_name(suite.module) or suite.module.endswith(".py")):
        raise InvalidInput("write a dotted name, such as benchmarks.model", f"{field}.module")
    texts = [suite.command, suite.build, suite.python, *suite.env, *suite.env.values()]
    if any("\0" in text for text in texts if text) or any("=" in name for name in suite.env):
        raise InvalidInput("a NUL character, or = in a variable's name, cannot be passed on", field)
    return suite
