"""Limits on one upload. Each is far above real use, and exists to make a refusal quick."""

MIB = 1024 * 1024

BODY_BYTES = 128 * MIB
INFLATED_BYTES = 128 * MIB
# For a request that uploads no runs.
REQUEST_BYTES = MIB
TEXT_BYTES = 64 * MIB
PROTOBUF_BYTES = 16 * MIB
# Parsed, each of these takes many times the bytes that it is written in.
JSON_VALUES = 5_000_000
JSON_CONTAINERS = 1_000_000
NESTING = 32
RUNS = 20_000
ENTRIES = 200_000
RESULTS = 500_000
SAMPLES = 100_000
METRICS = 1_000
PARAMS = 64
PARAMS_BYTES = 20_000
CASES_BYTES = 128 * MIB
PARENTS = 64
TAGS = 64
FORMER_NAMES = 8
NAME_CHARS = 1_000
LABEL_CHARS = 200
TEXT_CHARS = 20_000
LOG_CHARS = 200_000
SYSTEM_BYTES = MIB
