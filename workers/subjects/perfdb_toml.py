"""perfdb.toml, in which a repository describes its suites."""

import re
import tomllib
from dataclasses import dataclass, field, fields

from perfdb.formats import ReadOptions
from perfdb.measure.codec import convert
from perfdb.measure.errors import InvalidInput

FILE_NAME = "perfdb.toml"


@dataclass(frozen=True)
class SuiteConfig(ReadOptions):
    """Either `command`, with how to read what it writes, or `module`, which holds harness cases."""

    command: str | None = None
    module: str | None = None
    build: str | None = None
    python: str | None = None
    profile: str | None = None
    """A command that writes folded stacks. It is used in place of py-spy."""
    env: dict[str, str] = field(default_factory=dict)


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


def _suite(table: object, place: str) -> SuiteConfig:
    keys = [each.name for each in fields(SuiteConfig)]
    if unknown := [key for key in convert(table, dict[str, object], place) if key not in keys]:
        raise InvalidInput(f"unknown field `{unknown[0]}`: choose from {', '.join(keys)}", place)
    try:
        suite = convert(table, SuiteConfig)
    except InvalidInput as error:
        raise InvalidInput(error.reason, f"{place}.{error.field}") from None
    if bool(suite.command) == bool(suite.module):
        raise InvalidInput("give either command or module", place)
    if suite.module and (not is_module_name(suite.module) or suite.module.endswith(".py")):
        raise InvalidInput("write a dotted name, such as benchmarks.model", f"{place}.module")
    texts = [suite.command, suite.build, suite.python, suite.profile]
    texts += [*suite.env, *suite.env.values()]
    if any("\0" in text for text in texts if text) or any("=" in name for name in suite.env):
        raise InvalidInput("a NUL character, or = in a variable's name, cannot be passed on", place)
    return suite
