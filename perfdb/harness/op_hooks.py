"""Watching each torch op of an untimed call. Importing this imports torch."""

import sys
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

TOOLS = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/", "<")
STANDARD = f"{sysconfig.get_path('stdlib')}/"


class OpHook(TorchDispatchMode):
    """Hands each op, with its arguments, to `run`, which must call it."""

    def __init__(self, run: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self.run = run

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first op imports torch._dynamo, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.run(func, args, kwargs or {})


def source_line() -> str | None:
    """The innermost caller outside torch, the harness and the standard library."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        # Outside a virtual environment, packages are installed within the standard library.
        standard = file.startswith(STANDARD) and not file.startswith(f"{STANDARD}site-packages/")
        if not (standard or file.startswith(TOOLS)):
            path = Path(file)
            inside = path.is_relative_to(Path.cwd())
            shown = path.relative_to(Path.cwd()) if inside else Path(*path.parts[-2:])
            return f"{shown}:{line}"
    return None
