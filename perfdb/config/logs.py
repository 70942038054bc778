"""Logging for the service and for workers: plain or JSON, and with secrets struck out."""

import logging
import os
import re
from typing import Any

from perfdb.measure.errors import InvalidInput

# The first group stays. No pattern takes a quote or a backslash, so a line of JSON stays valid.
SECRETS = [
    re.compile(r"""(?i)((?:/|%2F)codespeed(?:/|%2F)+)[^/\s'"\\]+"""),
    re.compile(r"(perfdb_[0-9a-f]{4})[0-9a-f]{44}"),
    re.compile(r"(whsec_)[\w+/=]+"),
    re.compile(r"(?i)(\bbearer )[\w.~+/=-]{16,}"),
    re.compile(r"""(://[^/\s:@"\\]*:)[^/\s"\\]+(?=@)"""),
    re.compile(r"(?i)((?:/|%2F)(?:unsubscribe|confirm|password(?:/|%2F)set)(?:/|%2F))[\w%/:-]+"),
    re.compile(r"""(?i)(\b(?:password|sessionid|csrftoken)=)[^\s&;"\\]+"""),
]
LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR")


class Redacting(logging.Formatter):
    """It works on the finished line, as tracebacks and libraries quote addresses too."""

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for secret in SECRETS:
            line = secret.sub(r"\1***", line)
        return line


def _redacting_json(**options: Any) -> logging.Formatter:
    try:
        from pythonjsonlogger.json import JsonFormatter
    except ImportError:
        reason = "json needs python-json-logger, which the light client lacks"
        raise InvalidInput(reason, "PERFDB_LOG_FORMAT") from None

    class RedactingJson(Redacting, JsonFormatter):
        pass

    return RedactingJson(**options)


FORMATS: dict[str, dict[str, Any]] = {
    "text": {"()": Redacting, "fmt": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
    "json": {
        "()": _redacting_json,
        "fmt": "%(levelname)s %(name)s %(process)s %(message)s",
        "rename_fields": {"levelname": "level", "name": "logger"},
        "timestamp": "time",
    },
}


def logging_config() -> dict[str, Any]:
    """For `dictConfig`, from PERFDB_LOG_FORMAT and PERFDB_LOG_LEVEL."""
    form = (os.environ.get("PERFDB_LOG_FORMAT") or "text").lower()
    level = (os.environ.get("PERFDB_LOG_LEVEL") or "INFO").upper()
    if form not in FORMATS:
        raise InvalidInput("must be text or json", "PERFDB_LOG_FORMAT")
    if level not in LEVELS:
        raise InvalidInput(f"must be one of {', '.join(LEVELS)}", "PERFDB_LOG_LEVEL")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": dict(FORMATS[form])},
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": "line"},
            "nowhere": {"class": "logging.NullHandler"},
        },
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            "perfdb": {"level": level},
            "workers": {"level": level},
            "django": {"handlers": [], "level": "ERROR"},
            # Their warnings quote URLs, and a channel's URL is its secret.
            "apprise": {"handlers": ["nowhere"], "propagate": False},
            "urllib3.connection": {"level": "ERROR"},
            "gunicorn.error": {"handlers": [], "level": "WARNING", "propagate": True},
            "gunicorn.access": {"handlers": [], "level": "ERROR", "propagate": False},
        },
    }
