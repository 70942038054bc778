"""The machine, build and run configuration of a `TestResults`, without its secrets."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from perfdb.formats.fields import non_empty
from perfdb.formats.tensorflow.schema import BENCHMARK_TYPES, CPU_FIELDS, new_message
from perfdb.measure.env_vars import RECORDED, recorded_variables

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(r"token|secret|passw|credential|auth|key(?![a-z])", re.IGNORECASE)
URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")
MIN_SECRET_CHARS = 8
MAX_VARIABLES = 1_000


def describe_system(results: Any) -> dict[str, Any]:
    machine, configuration = results.machine_configuration, results.run_configuration
    cpu = _set_fields(machine.cpu_info)
    variables = dict(configuration.env_vars)
    build = _set_fields(results.build_configuration)
    for flags in build.keys() & {"cc_flags", "opts"}:
        build[flags] = _hide_secrets(build[flags], variables)
    kind = results.benchmark_type
    return non_empty(
        hostname=machine.hostname,
        platform=_set_fields(machine.platform_info),
        cpu={key: cpu[field] for key, field in CPU_FIELDS.items() if field in cpu},
        memory=non_empty(total=machine.memory_info.total or None),
        gpus=list(_gpus(machine)),
        devices=[_set_fields(device) for device in machine.available_device_info],
        software=non_empty(tensorflow=results.tf_version),
        build=build,
        variables=recorded_variables(variables),
        run=non_empty(
            target=results.target,
            arguments=_hide_secrets(list(configuration.argument), variables),
            benchmark_type=BENCHMARK_TYPES[kind] if 0 < kind < len(BENCHMARK_TYPES) else None,
            run_mode=results.run_mode,
            snapshot=results.commit_id.snapshot,
        ),
        readings=non_empty(
            memory_available=machine.memory_info.available or None,
            run_time=results.run_time if 0 < results.run_time < math.inf else None,
        ),
    )


def _set_fields(message: Any) -> dict[str, Any]:
    found = {}
    for field, value in message.ListFields():
        if hasattr(value, "items"):
            value = dict(sorted(value.items()))
        found[field.name] = value if isinstance(value, str | int | float | dict) else list(value)
    return found


def _gpus(machine: Any) -> Iterator[dict[str, Any]]:
    for device in machine.device_info:
        gpu = new_message("GPUInfo")
        with suppress(DecodeError):
            if device.Unpack(gpu):
                yield _set_fields(gpu)


def _hide_secrets(words: list[str], variables: dict[str, str]) -> list[str]:
    """Hide logins in URLs, the values of flags named like secrets, and unrecorded variables."""
    private = [
        value
        for name, value in list(variables.items())[:MAX_VARIABLES]
        if name not in RECORDED and len(value) >= MIN_SECRET_CHARS and not value.startswith("/")
    ]
    shown, value_is_next = [], False
    for word in words[:MAX_VARIABLES]:
        flag, equals, _ = word.partition("=")
        named_secret = bool(SECRET_NAME.search(flag))
        if value_is_next and not word.startswith("-"):
            word = HIDDEN
        elif named_secret and equals:
            word = f"{flag}={HIDDEN}"
        value_is_next = named_secret and not equals and word.startswith("-")
        for value in private:
            word = word.replace(value, HIDDEN)
        shown.append(URL_LOGIN.sub(HIDDEN, word))
    return shown
