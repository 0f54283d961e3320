"""Trained models that others exported, on the tuned path, against their stored outputs or ONNX Runtime."""

import subprocess

import numpy as np
import pytest
from oracle import oracle

import willowrt as willow
from bench.export_models import exported
from bench.model_data import QUANTIZED_TOLERANCE, disagreement, random_feed, stored_tensors, token_feed

FLOAT32_MODELS = ["candy-8", "shufflenet-v2", "super-resolution", "mnist", "ultraface", "ppocr-cls", "magika", "yunet"]
RECURRENT_MODELS = ["gtcrn", "dtln", "silero-vad"]
FLOAT16_MODELS = ["candy-8-fp16", "squeezenet-fp16"]

#: The most that an arena may exceed its lower bound by.
ARENA_SLACK = 1.05
#: Steps that make indices and masks may stay with the reference evaluator.
BOOKKEEPING_TYPES = ("int32", "int64", "bool")

each_instruction_set = pytest.mark.parametrize("instruction_set", willow.instruction_sets())


def compile_for(model, feed, **options):
    return willow.compile(model, shapes={name: array.shape for name, array in feed.items()}, **options)


def assert_tuned(engine):
    """One compile, no arithmetic left to the reference evaluator, and a tight arena."""
    report = engine.report()
    assert report["compiles"] == 1
    assert [step for step in report["reference_ops"] if not step["type"].startswith(BOOKKEEPING_TYPES)] == []
    assert 0 < report["memory"]["arena_bytes"] <= ARENA_SLACK * report["memory"]["lower_bound_bytes"]


@each_instruction_set
@pytest.mark.parametrize("name", FLOAT32_MODELS + RECURRENT_MODELS + FLOAT16_MODELS)
def test_gives_the_stored_outputs(models, name, instruction_set):
    feed = stored_tensors(models / name, "input")
    engine = compile_for(models / name / "model.onnx", feed, instruction_set=instruction_set)
    assert disagreement(engine.run(feed), stored_tensors(models / name, "output")) is None
    assert_tuned(engine)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("yunet", [(1, 3, 320, 320), (1, 3, 32, 32), (1, 3, 96, 224), (2, 3, 160, 64), (1, 3, 480, 640)]),
        ("ppocr-cls", [(1, 3, 48, 192), (3, 3, 48, 100), (1, 3, 33, 257)]),
        ("magika", [(1, 2048), (3, 2048)]),
    ],
)
def test_runs_other_sizes_with_no_new_compile(models, name, shapes):
    """The model is compiled with no shapes given, and the inputs repeat the stored one's values."""
    model = models / name / "model.onnx"
    ((input_name, stored),) = stored_tensors(models / name, "input").items()
    engine, expected = willow.compile(model), oracle(model)
    for shape in shapes:
        feed = {input_name: np.resize(stored, shape)}
        assert disagreement(engine.run(feed), expected(feed)) is None, shape
    assert engine.report()["compiles"] == 1


def test_silero_carries_its_state_at_either_sample_rate(models):
    model = models / "silero-vad" / "model.onnx"
    engine, expected = willow.compile(model), oracle(model)
    sound = stored_tensors(models / "silero-vad", "input")["input"]
    for rate, shape in [(16000, (1, 576)), (8000, (3, 288))]:
        feed = {
            "input": np.resize(sound, shape),
            "state": np.zeros((2, shape[0], 128), np.float32),
            "sr": np.array(rate),
        }
        for _ in range(3):
            outputs = engine.run(feed)
            assert disagreement(outputs, expected(feed)) is None, rate
            feed["state"] = outputs["stateN"]


@each_instruction_set
def test_a_statically_quantized_classifier(models, instruction_set):
    folder = models / "shufflenet-v2-qdq"
    feed, (expected,) = stored_tensors(folder, "input"), stored_tensors(folder, "output").values()
    engine = compile_for(folder / "model.onnx", feed, instruction_set=instruction_set)
    (got,) = engine.run(feed).values()
    assert got.argmax() == expected.argmax()
    assert np.abs(got - expected).max() <= QUANTIZED_TOLERANCE * np.abs(expected).max()
    assert_tuned(engine)


def test_names_the_node_and_opset_of_a_mislabelled_model(models):
    with pytest.raises(willow.Error, match=r"model\.onnx.*node .*opset 18"):
        willow.compile(models / "mislabelled-opset" / "model.onnx")


@pytest.mark.full
@each_instruction_set
@pytest.mark.parametrize("name", ["resnet-50", "minilm-l6"])
def test_agrees_with_onnx_runtime(name, instruction_set):
    model = exported(name)
    feed = token_feed(1, 128) if name == "minilm-l6" else random_feed(model)
    engine = compile_for(model, feed, instruction_set=instruction_set)
    assert disagreement(engine.run(feed), oracle(model)(feed)) is None
    assert_tuned(engine)


@pytest.mark.full
@pytest.mark.parametrize(("name", "shapes_given"), [("minilm-l6", False), ("minilm-l6", True), ("bert-base", True)])
def test_a_text_encoder_runs_padded_batches_with_no_new_compile(name, shapes_given):
    model = exported(name)
    engine = compile_for(model, token_feed(1, 128)) if shapes_given else willow.compile(model)
    expected = oracle(model)
    for lengths in [(1,), (7,), (128, 5), (33, 17, 1), (2, 2), (512, 300), (12,) * 8]:
        feed = token_feed(len(lengths), max(lengths))
        for row, length in enumerate(lengths):
            feed["attention_mask"][row, length:] = 0
            feed["token_type_ids"][row, length // 2 : length] = 1
        assert disagreement(engine.run(feed), expected(feed)) is None, lengths
    assert_tuned(engine)


@pytest.mark.full
def test_minilm_takes_masks_that_are_not_lengths():
    model = exported("minilm-l6")
    feed = token_feed(2, 20)
    feed["attention_mask"][0, :6] = 0
    feed["attention_mask"][1, 3::2] = 0
    assert disagreement(willow.compile(model).run(feed), oracle(model)(feed)) is None


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet-50", "minilm-l6"])
def test_a_steady_run_allocates_only_its_outputs(name, build_folder):
    case = "a_steady_run_of_a_named_model_allocates_only_its_outputs"
    subprocess.run([build_folder / "tests" / "test_runtime", f"--run_test={case}", "--", exported(name)], check=True)
