"""Transformers, decoders, voices and classical pipelines against ONNX Runtime, each on one compile for all sizes."""

import shutil

import numpy as np
import onnx
import pytest
from oracle import oracle

import willowrt as willow
from bench import feeds
from bench.export_models import exported
from bench.model_data import PIPER_TOLERANCE, QUANTIZED_TOLERANCE, as_arrays, disagreement, stored_tensors

GENERATED_TOKENS = 32


def assert_agrees_on_one_compile(model, all_feeds, tolerance=None, **options):
    engine, expected = willow.compile(model, **options), oracle(model)
    for index, feed in enumerate(all_feeds):
        assert disagreement(as_arrays(engine.run(feed)), as_arrays(expected(feed)), tolerance) is None, index
    assert engine.report()["compiles"] == 1
    return [step["kernel"] for step in engine.report()["steps"]]


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "sizes", "attentions"),
    [
        ("vit-base", [(1,), (2,)], 12),
        ("detr", [(1, 320, 427), (2, 130, 97)], 18),
        ("whisper-encoder", [(1,), (2,)], 4),
        *((name, [(1000,), (1,), (37,)], 0) for name in feeds.CLASSICAL),
    ],
)
def test_agrees_at_several_sizes(name, sizes, attentions):
    kernels = assert_agrees_on_one_compile(exported(name), (feeds.FEEDS[name](*size) for size in sizes))
    assert kernels.count("Attention") >= attentions


@pytest.mark.full
def test_a_voice_whose_length_depends_on_its_data():
    assert_agrees_on_one_compile(exported("piper"), map(feeds.piper, [40, 7, 1, 19]), PIPER_TOLERANCE)


@pytest.mark.full
@pytest.mark.parametrize("instruction_set", willow.instruction_sets())
def test_a_dynamically_quantized_text_encoder(instruction_set):
    all_feeds = [feeds.FEEDS["minilm-l6-int8"](*size) for size in [(1, 128), (3, 7)]]
    model = exported("minilm-l6-int8")
    kernels = assert_agrees_on_one_compile(model, all_feeds, QUANTIZED_TOLERANCE, instruction_set=instruction_set)
    assert not [kernel for kernel in kernels if kernel.startswith("reference.")]


def assert_generates_alike(model, prompts):
    """Each engine goes on from its own past and its own tokens."""
    engine, expected, carried = willow.compile(model), oracle(model), feeds.carried(model)
    for feed, count in prompts:
        stream, past = engine.stream(carried), feeds.empty_past(model, len(feed["input_ids"]))
        for step in range(count):
            got, wanted = stream.run(feed), expected(feed | past)
            past = {name: wanted.pop(output) for output, name in carried.items()}
            assert disagreement(got, wanted) is None, step
            assert np.array_equal(got["logits"][:, -1].argmax(axis=1), wanted["logits"][:, -1].argmax(axis=1)), step
            feed = feeds.next_feed(feed, got["logits"])
        assert disagreement({name: stream.state[name] for name in past}, past) is None
    assert engine.report()["compiles"] == 1


@pytest.mark.full
@pytest.mark.parametrize("name", ["distilgpt2", "smollm2-q4"])
def test_a_decoder_generates_through_a_stream(name):
    assert_generates_alike(exported(name), [(feeds.prompt(1, 9), GENERATED_TOKENS), (feeds.prompt(3, 5), 3)])


@pytest.mark.full
def test_whisper_decodes_what_its_encoder_heard():
    heard = willow.compile(exported("whisper-encoder")).run(feeds.whisper_encoder())
    del heard["last_hidden_state"]
    feed = feeds.whisper_prompt() | {name.replace("present", "past_key_values"): x for name, x in heard.items()}
    assert_generates_alike(exported("whisper-decoder"), [(feed, GENERATED_TOKENS), (feeds.whisper_prompt(2), 3)])


# Kokoro makes a source of sine waves from its pitch curve. That is where its random ops stand in the original, though
# the published file has none. It then takes the phases of the source's spectrum, also in bins that are all but zero.
# Any rounding turns those: ONNX Runtime differs from itself by a fifth of the sound's peak when its optimiser is on.
# So the parts before and after the phases are compared one by one.
KOKORO_PITCH = "/encoder/F0_proj/Conv_output_0"
KOKORO_FEATURES = "/decoder/decoder/decode.3/Div_4_output_0"
KOKORO_PHASES = "/decoder/decoder/generator/Where_1_output_0"
KOKORO_MAGNITUDES = "/decoder/decoder/generator/Sqrt_output_0"
#: The sine waves' angles are sums of the pitch over time. They reach thousands, where float32's steps are 1e-4, and
#: ONNX Runtime differs from itself by 3e-3 of the largest magnitude.
SINE_TOLERANCE = 2e-2


@pytest.mark.full
def test_kokoro_up_to_the_phases_of_its_source():
    model, names = onnx.load(exported("kokoro")), [KOKORO_PITCH, KOKORO_FEATURES, KOKORO_MAGNITUDES]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    engine, expected = willow.compile(model), oracle(model.SerializeToString())
    for phonemes in (6, 3):
        got, wanted = engine.run(feeds.kokoro(phonemes)), expected(feeds.kokoro(phonemes))
        assert got["waveform"].shape == wanted["waveform"].shape
        for name, tolerance in zip(names, (None, None, SINE_TOLERANCE), strict=True):
            assert disagreement({name: got[name]}, {name: wanted[name]}, tolerance) is None
    assert engine.report()["compiles"] == 1


@pytest.mark.full
def test_kokoro_from_the_spectrum_of_its_source():
    model, names = onnx.load(exported("kokoro")), [KOKORO_MAGNITUDES, KOKORO_PHASES]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    wanted = oracle(model.SerializeToString())(feeds.kokoro(4))
    spectrum = {name: wanted.pop(name) for name in names}
    for node in model.graph.node:
        if node.output[0] in names:
            node.output[0] += " unused"
    del model.graph.output[1:]
    model.graph.input.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 11, None]) for name in names
    )
    assert disagreement(willow.compile(model).run(feeds.kokoro(4) | spectrum), wanted) is None


def test_a_hundred_interleaved_voice_streams_keep_their_own_states(models):
    model, count = models / "silero-vad" / "model.onnx", 100
    engine, expected, generator = willow.compile(model), oracle(model), np.random.default_rng(0)
    sound = stored_tensors(models / "silero-vad", "input")["input"]
    streams = [engine.stream({"stateN": "state"}) for _ in range(count)]
    states = [np.zeros((2, 1, 128), np.float32)] * count
    for index in generator.permutation(np.repeat(np.arange(count), 5)):
        chunk = np.roll(sound, generator.integers(sound.size)) * np.float32(generator.uniform(0.1, 1))
        feed = {"input": chunk, "sr": np.array(16000)}
        wanted = expected(feed | {"state": states[index]})
        states[index] = wanted.pop("stateN")
        assert disagreement(streams[index].run(feed), wanted) is None, index
    for stream, state in zip(streams, states, strict=True):
        assert disagreement(stream.state, {"state": state}) is None


@pytest.mark.full
def test_a_model_of_over_two_gigabytes_runs_from_a_cache_and_an_exported_file(tmp_path):
    """One table is over 2 GiB by itself, and the weights after it lie beyond that offset."""
    rows, width, generator = 2**19 + 1000, 1024, np.random.default_rng(0)
    # All other rows are zeros, which take no room in the file.
    ids = np.array([0, 1234, 2**18, 2**19 - 1, 2**19, rows - 1])
    data = np.memmap(tmp_path / "weights", np.float32, "w+", shape=(rows + width, width))
    data[ids], data[rows:] = generator.standard_normal((len(ids), width)), generator.standard_normal((width, width))
    expected = {"y": data[ids] @ data[rows:]}
    data.flush()

    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> large (int64[n] ids) => (float[n, 1024] y)'
        "{ x = Gather(table, ids) y = MatMul(x, matrix) }"
    )
    for name, first, count in [("table", 0, rows), ("matrix", rows, width)]:
        weight = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=[count, width])
        weight.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {
            "location": "weights",
            "offset": first * data[0].nbytes,
            "length": count * data[0].nbytes,
        }.items():
            weight.external_data.add(key=key, value=str(value))
    onnx.save(model, tmp_path / "model.onnx")

    for outcome in ("miss", "hit"):
        engine = willow.compile(tmp_path / "model.onnx", cache_dir=tmp_path / "cache")
        assert disagreement(engine.run({"ids": ids}), expected) is None
        assert engine.report()["cache"] == outcome
    engine.save(tmp_path / "model.willow")
    (tmp_path / "weights").unlink()
    assert disagreement(willow.load(tmp_path / "model.willow").run({"ids": ids}), expected) is None
    # pytest would keep these gigabytes for three more sessions.
    shutil.rmtree(tmp_path)
