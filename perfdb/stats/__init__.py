"""The noise model, and the detector and the gate that read it. All work on arrays.

docs/detection.md explains them. Start from `model`, `suite_detection` and `gate`.
"""
