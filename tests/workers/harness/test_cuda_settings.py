"""torch keeps these flags in every build, so no GPU is needed to follow them."""

SWITCHES = {
    "backends.cuda.matmul.allow_tf32 = True": [True, False],
    "backends.cudnn.allow_tf32 = True": [False, True],
    "torch.set_float32_matmul_precision('high')": [True, False],
    "backends.fp32_precision = 'tf32'": [True, True],
    "backends.cuda.matmul.fp32_precision = 'tf32'": [True, False],
    "backends.cudnn.fp32_precision = 'tf32'": [True, True],
    "backends.cudnn.conv.fp32_precision = 'tf32'": [False, True],
    "backends.cudnn.rnn.fp32_precision = 'tf32'": [False, True],
}


def test_tf32_is_recorded_however_it_is_turned_on_and_ends_with_its_case(measure):
    outcome = measure(f"""
        import torch
        from torch import backends
        from perfdb.harness import torch_state

        def tf32():
            found = torch_state.settings("cuda")
            return [found.get("tf32_matmul"), found.get("tf32_cudnn")]

        @case(grid={{"switch": {list(SWITCHES)}}})
        def follow(switch):
            torch_state.reset(1, "cuda", torch_state.ModuleDefaults())
            exec(switch)
            during = tf32()
            torch_state.reset(1, "cuda", torch_state.ModuleDefaults())
            # The older getters raise if the two kinds of setting disagree.
            older = [torch.get_float32_matmul_precision(), backends.cudnn.allow_tf32]
            return Work(int, extras={{"seen": str([during, tf32(), older])}})
    """)
    seen = {e.params["switch"]: e.error or e.extras["seen"] for e in outcome.documents[0].entries}
    off = [[False, False], ["highest", False]]
    assert seen == {switch: str([during, *off]) for switch, during in SWITCHES.items()}


def test_on_the_cpu_a_case_starts_with_the_matmul_precision_of_its_module(entries):
    cases = """
        @case
        def first():
            torch.set_float32_matmul_precision("medium")
            return int

        @case
        def second():
            return Work(int, extras={"precision": torch.get_float32_matmul_precision()})
    """
    found = entries(f"\n        import torch{cases}")
    assert found["second"].extras["precision"] == "highest"
    found = entries(f"\n        import torch; torch.set_float32_matmul_precision('high'){cases}")
    assert found["second"].extras["precision"] == "high"
