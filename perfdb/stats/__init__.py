"""The noise model, and the detector and the gate that read it. All work on arrays.

docs/detection.md explains them. `model` is the model, `suites` the detector and `gate` the gate.
"""
