"""Each of examples/ runs, and says what it should."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"
CLASSIFYING = "{models}/shufflenet-v2/model.onnx {models}/pictures/tiger.jpg {models}/pictures/imagenet_classes.txt"


@pytest.fixture
def example(build_folder, models, tmp_path):
    def run(line):
        name, *arguments = (word.format(models=models) for word in line.split())
        program = [sys.executable, EXAMPLES / name] if name.endswith(".py") else [build_folder / "examples" / name]
        return subprocess.run(
            [*program, *arguments], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    return run


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("builder.py", r"\(1, 8, 1, 1\)"),
        (f"classify.py {CLASSIFYING}", r"tiger \d"),
        (f"classify {CLASSIFYING}", r"tiger \d"),
        ("production_cache.py {models}/mnist/model.onnx cache", ".* after a cache hit"),
        ("size_for_chip.py {models}/ultraface/model.onnx", r"4 tiles: it does not fit\n32 tiles: \d.*\n256 tiles: \d"),
        ("custom_op.py", r"\[2. 6.\]"),
        ("custom_op", r".* = Conv\(.*\n.* = example.Square\(.*\n4 0 4 16 "),
    ],
    ids=lambda value: value.split()[0],
)
def test_prints(example, line, printed):
    assert re.match(printed, example(line))


def test_style_transfer(example, tmp_path):
    example("style_transfer.py {models}/candy-8/model.onnx {models}/pictures/tiger.jpg candy.png")
    assert Image.open(tmp_path / "candy.png").size == (224, 224)
