"""Kombu's filesystem transport, made safe against a reader that meets a half-written message."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps

POLL_SECONDS = 0.2


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **_: Any) -> None:  # type: ignore[override]
        # Wall time in the name keeps the order across a reboot, which a monotonic clock does not.
        final = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}.{queue}.msg")
        partial = final.with_suffix(".part")
        try:
            partial.write_text(dumps(payload), encoding="utf-8")
            partial.rename(final)
        except OSError:
            # On a full disk, each try would leave an empty file.
            partial.unlink(missing_ok=True)
            raise


class Transport(filesystem.Transport):
    Channel = Channel
    polling_interval = POLL_SECONDS

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        # Celery waits here for two seconds at a time, and once more after it is told to stop.
        super().drain_events(connection, timeout and min(timeout, POLL_SECONDS))
