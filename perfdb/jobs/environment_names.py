"""A worker's default environment, from the model of its GPU or CPU."""

import re

from django.utils.text import slugify

from perfdb.measure.worker_protocol import DeviceInfo

MARKETING = re.compile(
    r"\((r|tm)\)|@.*|\b(nvidia|geforce|tesla|cpu|processor|\d+-core|\d+gb|hbm\w*)\b", re.IGNORECASE
)


def derive_environment(devices: list[DeviceInfo]) -> str:
    """`h100` for a host with that GPU, else a name from its CPU's model."""
    device = max(devices, key=lambda device: device.kind == "cuda")
    return slugify(MARKETING.sub(" ", device.model))[:64] or device.kind
