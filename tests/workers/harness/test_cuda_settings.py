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


GLOBALS = {
    "torch.set_float32_matmul_precision('medium')": "fp32_matmul",
    "backends.mkldnn.conv.fp32_precision = 'bf16'": "fp32_conv",
    "backends.fp32_precision = 'tf32'": "fp32_rnn",
    "torch.set_flush_denormal(True)": "torch_flush_denormal",
    "torch.set_default_dtype(torch.float64)": "torch_dtype",
    "torch.set_default_device('meta')": "torch_default_device",
    "torch.set_grad_enabled(False)": "torch_grad",
    "torch.set_anomaly_enabled(True)": "torch_anomaly",
    "torch._C._set_deterministic_algorithms(True)": "torch_deterministic_algorithms",
    "backends.cudnn.deterministic = True": "torch_cudnn.deterministic",
    "backends.mkldnn.enabled = False": "torch_mkldnn.enabled",
    "backends.cuda.enable_flash_sdp(False)": "torch_flash_sdp",
    "backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False": (
        "torch_cuda.matmul.allow_bf16_reduced_precision_reduction"
    ),
}


def test_a_case_that_changes_a_global_has_it_recorded_and_leaves_the_next_unchanged(measure):
    lines = ["pass", *(line for switch in GLOBALS for line in (switch, f"pass  # {switch}"))]
    outcome = measure(f"""
        import torch
        from torch import backends

        @case(grid={{"line": {lines}}})
        def follow(line):
            exec(line)
            return Work(int, track_memory=False)
    """)
    seen = {e.params["line"]: e.error or set(e.extras) for e in outcome.documents[0].entries}
    for switch, recorded in GLOBALS.items():
        assert recorded in seen[switch] - seen["pass"], switch
        assert seen[f"pass  # {switch}"] == seen["pass"], switch
