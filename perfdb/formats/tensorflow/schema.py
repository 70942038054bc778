"""The messages of TensorFlow's test_log.proto, built at import so that no compiler is needed.

They live in a pool of their own, and so cannot clash with an installed TensorFlow.
"""

from typing import Any

from google.protobuf import any_pb2, descriptor_pool, message_factory, wrappers_pb2
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto
from google.protobuf.descriptor_pb2 import FileDescriptorProto as File

# Each message's fields as name:type, numbered from 1. [] is repeated, {} a map from strings, and
# ? a member of the oneof `kind`.
MESSAGES = {
    "TestResults": """target:string entries:BenchmarkEntries build_configuration:BuildConfiguration
        commit_id:CommitId start_time:int64 run_time:double
        machine_configuration:MachineConfiguration run_configuration:RunConfiguration name:string
        benchmark_type:BenchmarkType run_mode:string tf_version:string""",
    "BenchmarkEntries": "entry:BenchmarkEntry[]",
    "BenchmarkEntry": """name:string iters:int64 cpu_time:double wall_time:double throughput:double
        extras:EntryValue{} metrics:MetricEntry[]""",
    "EntryValue": "double_value:double? string_value:string?",
    "MetricEntry": """name:string value:double min_value:google.protobuf.DoubleValue
        max_value:google.protobuf.DoubleValue""",
    "BuildConfiguration": "mode:string cc_flags:string[] opts:string[]",
    "CommitId": "changelist:int64? hash:string? snapshot:string pending_changelist:int64",
    "MachineConfiguration": """hostname:string platform_info:PlatformInfo cpu_info:CPUInfo
        device_info:google.protobuf.Any[] available_device_info:AvailableDeviceInfo[]
        memory_info:MemoryInfo serial_identifier:string""",
    "CPUInfo": """num_cores:int64 num_cores_allowed:int64 mhz_per_cpu:double cpu_info:string
        cpu_governor:string cache_size:int64{}""",
    "MemoryInfo": "total:int64 available:int64",
    "GPUInfo": "model:string uuid:string bus_id:string",
    "PlatformInfo": """bits:string linkage:string machine:string release:string system:string
        version:string""",
    "AvailableDeviceInfo": "name:string type:string memory_limit:int64 physical_description:string",
    "RunConfiguration": "argument:string[] env_vars:string{}",
}
BENCHMARK_TYPES = [
    "UNKNOWN",
    "CPP_MICROBENCHMARK",
    "PYTHON_BENCHMARK",
    "ANDROID_BENCHMARK",
    "EDGE_BENCHMARK",
    "IOS_BENCHMARK",
]
# Key in `system.cpu` -> CPUInfo field.
CPU_FIELDS = {
    "model": "cpu_info",
    "cores": "num_cores",
    "cores_allowed": "num_cores_allowed",
    "mhz": "mhz_per_cpu",
    "governor": "cpu_governor",
    "caches": "cache_size",
}
SCALARS = {
    "string": FieldDescriptorProto.TYPE_STRING,
    "int64": FieldDescriptorProto.TYPE_INT64,
    "double": FieldDescriptorProto.TYPE_DOUBLE,
}


def _add_field(message: DescriptorProto, name: str, kind: str) -> None:
    field = message.field.add(name=name, number=len(message.field) + 1)
    field.label = field.LABEL_REPEATED if kind.endswith(("[]", "{}")) else field.LABEL_OPTIONAL
    if kind.endswith("?"):
        if not message.oneof_decl:
            message.oneof_decl.add(name="kind")
        field.oneof_index = 0
    bare = kind.rstrip("[]{}?")
    if kind.endswith("{}"):
        pair = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        pair.options.map_entry = True
        _add_field(pair, "key", "string")
        _add_field(pair, "value", bare)
        bare = pair.name
    if bare in SCALARS:
        field.type = SCALARS[bare]
    else:
        field.type = field.TYPE_ENUM if bare == "BenchmarkType" else field.TYPE_MESSAGE
        field.type_name = bare


def _build_pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    file = File(name="test_log.proto", package="tensorflow", syntax="proto3")
    for imported in (any_pb2.DESCRIPTOR, wrappers_pb2.DESCRIPTOR):
        pool.AddSerializedFile(imported.serialized_pb)
        file.dependency.append(imported.name)
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields.split():
            _add_field(message, *field.split(":"))
    types = file.message_type[0].enum_type.add(name="BenchmarkType")
    for number, name in enumerate(BENCHMARK_TYPES):
        types.value.add(name=name, number=number)
    pool.AddSerializedFile(file.SerializeToString())
    return pool


POOL = _build_pool()


def new_message(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"tensorflow.{name}"))()
