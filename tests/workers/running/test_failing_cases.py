import pytest

from perfdb.measure.codec import dump_json, load_json, to_document
from workers.suite_job import BuildFailed


def test_each_kind_of_failure_costs_that_case_alone(measure):
    outcome = measure("""
        import ctypes, signal

        @case
        def raises():
            print("last \\0 words \\x1b[31m")
            raise ValueError("bad \\0 \\udc80 input")

        @case
        def segfaults():
            return lambda: ctypes.string_at(0)

        @case
        def killed():
            return lambda: os.kill(os.getpid(), signal.SIGKILL)

        @case
        def too_large():
            return lambda: bytearray(1 << 60)

        @case
        def exits():
            sys.exit(0)

        @case(timeout=1)
        def hangs():
            def stuck_here():
                time.sleep(600)
            return stuck_here

        @case
        def returns_a_result():
            return 42

        @case
        def skips():
            raise Skip("no licence")

        @case
        def works():
            return lambda: None
    """)
    (document,) = outcome.documents
    found = {entry.name: entry for entry in document.entries}
    assert found["raises"].error.startswith("ValueError: bad ? ? input")
    assert "last  words" in found["raises"].error
    assert "SIGSEGV" in found["segfaults"].error
    assert "last  words" not in found["segfaults"].error
    assert "out of memory" in found["killed"].error
    assert "MemoryError" in found["too_large"].error
    assert "exited with code 0" in found["exits"].error
    assert "hung" in found["hangs"].error
    assert "in stuck_here" in found["hangs"].error
    assert "must return the function to time" in found["returns_a_result"].error
    assert (found["skips"].skipped, found["skips"].error) == ("no licence", None)
    assert found["works"].wall_time > 0
    assert to_document(load_json(dump_json(document))) == document


def test_running_out_of_time_keeps_what_was_measured(entries):
    found = entries(
        """
        quick = case(name="quick")(lambda: lambda: None)
        slow = case(name="slow")(lambda: time.sleep(600))
        late = case(name="late")(lambda: lambda: None)
        """,
        timeout=4,
    )
    assert found["quick"].samples
    assert "time limit of 4 s" in found["slow"].error
    assert "not measured" in found["late"].error


@pytest.mark.parametrize(
    ("source", "message"),
    [("import absent", "No module named 'absent'"), ("x = (", "SyntaxError"), ("", "has no cases")],
)
def test_a_module_that_cannot_be_used_says_why(measure, source, message):
    with pytest.raises(BuildFailed, match=message):
        measure(source)
