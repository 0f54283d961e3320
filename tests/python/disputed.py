"""The cases of ONNX's backend suite that run, and give other numbers than it expects.

ONNX's specification backs none of those numbers. Other tests hold these ops against other oracles.
"""

import re

DISPUTED = {
    "test_bernoulli": "it has no seed, yet expects the very numbers that NumPy drew",
    "test_dft_inverse": "it expects its own rounding error of 1.9e-7 where the result is 0",
    r"test_resize_downsample_scales_\w+_align_corners": (
        "it takes `length_resized` as a fraction, where the specification defines it as the resized tensor's length"
    ),
}


def dispute_over(name):
    return next((reason for pattern, reason in DISPUTED.items() if re.match(pattern, name)), None)
