"""The environment variables that benchmarks, builds, git and pip inherit."""

import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from perfdb.measure.env_vars import RECORDED
from perfdb.measure.job_specs import Device

BASICS = "HOME LANG LANGUAGE LC_* LOGNAME PATH TMPDIR TZ USER XDG_CACHE_HOME XDG_CONFIG_*"
LIBRARIES = "CUDA_DEVICE_ORDER CUDA_HOME CUDA_PATH DYLD_LIBRARY_PATH LD_LIBRARY_PATH LD_PRELOAD"
TOOLCHAINS = """CARGO_HOME CC CFLAGS CMAKE_PREFIX_PATH CONDA_PREFIX CPATH CXX CXXFLAGS GOCACHE
    GOMODCACHE GOPATH GOROOT JAVA_HOME LDFLAGS LIBRARY_PATH PKG_CONFIG_PATH PYENV_ROOT RUSTUP_HOME
    TORCH_CUDA_ARCH_LIST"""
NETWORK = """ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY all_proxy http_proxy https_proxy no_proxy
    CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR
    SSL_CERT_FILE"""
# These may hold or grant credentials, so only git and pip themselves get them.
FETCHING = """GIT_ASKPASS GIT_CONFIG_GLOBAL GIT_SSH GIT_SSH_COMMAND SSH_AUTH_SOCK NETRC
    PIP_CACHE_DIR PIP_CLIENT_CERT PIP_CONFIG_FILE PIP_DEFAULT_TIMEOUT PIP_EXTRA_INDEX_URL
    PIP_FIND_LINKS PIP_INDEX_URL PIP_NO_CACHE_DIR PIP_NO_INDEX PIP_PRE PIP_PROXY PIP_TRUSTED_HOST"""


def for_benchmarks(python: Path, device: Device, gpu_uuid: str | None = None) -> dict[str, str]:
    own = python == Path(sys.executable)
    variables = _allowed(BASICS, LIBRARIES, TOOLCHAINS, *RECORDED)
    # So that `python` in a suite's command is the interpreter under test.
    variables["PATH"] = os.pathsep.join([str(python.parent), variables.get("PATH", os.defpath)])
    if own and os.environ.get("PYTHONPATH"):
        folders = os.environ["PYTHONPATH"].split(os.pathsep)
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(f).absolute()) for f in folders)
    if device == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = ""
    elif gpu_uuid:
        variables["CUDA_VISIBLE_DEVICES"] = gpu_uuid
    return variables


def for_builds(python: Path, device: Device, gpu_uuid: str | None = None) -> dict[str, str]:
    return for_benchmarks(python, device, gpu_uuid) | _allowed(NETWORK)


def inherited(python: Path) -> dict[str, str]:
    """This process's variables without perfdb's tokens, which the measured code has no use for."""
    tokens = ("PERFDB_TOKEN", "PERFDB_FORGE_TOKEN")
    variables = {name: value for name, value in os.environ.items() if name not in tokens}
    folders = [variables.get("PATH", os.defpath), str(python.parent)]
    # The job's own programs come first, unless the suite names an interpreter.
    variables["PATH"] = os.pathsep.join(
        folders if python == Path(sys.executable) else folders[::-1]
    )
    return variables


def for_fetching() -> dict[str, str]:
    return _allowed(BASICS, LIBRARIES, TOOLCHAINS, NETWORK, FETCHING) | {
        "GIT_TERMINAL_PROMPT": "0",
        # Leaves out ext::, whose URLs are commands.
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INPUT": "1",
    }


def _allowed(*lists: str) -> dict[str, str]:
    patterns = " ".join(lists).split()
    allowed = [name for name in os.environ if any(fnmatchcase(name, each) for each in patterns)]
    return {name: os.environ[name] for name in allowed}
