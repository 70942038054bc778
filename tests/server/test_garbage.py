import gc
import weakref

from perfdb.server import garbage


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_is_collected_once_the_last_request_has_ended(monkeypatch):
    monkeypatch.setattr(garbage, "_served", 0)
    gc.disable()
    try:
        with garbage.serving():
            with garbage.serving():
                cycle = weakref.ref(Cycle())
            assert cycle() is not None
        assert cycle() is None
    finally:
        gc.enable()
