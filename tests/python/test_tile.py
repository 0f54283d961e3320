"""The tile accelerator: real models, random graphs, several chips, machines, memory and the cycle model."""

import json
import os
import statistics

import numpy as np
import onnx
import pytest
import small_models
from random_graphs import RandomGraph
from test_cpu import assert_close

import willowrt as willow
from bench import accelerator, suite
from bench.model_data import FLOAT16_TOLERANCE, disagreement, stored_tensors

SEEDS = int(os.environ.get("WILLOW_TEST_SEEDS", "200"))
#: The limit that the cycle model is held to, at the median.
MOST_MEDIAN_ERROR = 0.25
#: Of the largest output, with float16 operands.
HALF_TOLERANCE = 1e-2


def machine(**fields):
    return json.dumps({"base": "ipu2", **fields})


def compile_for(model, feed, device, **options):
    engine = willow.compile(model, device=device, shapes={name: array.shape for name, array in feed.items()}, **options)
    assert [part["target"][:5] for part in engine.report()["partitions"]] == ["tile/"]
    return engine


def layers(width=256, count=4):
    """Dense layers, each with a residual from the input, which therefore has to pass through every chip."""
    body = "".join(
        f"p{i} = MatMul(x{i}, w{i})\n a{i} = Tanh(p{i})\n x{i + 1} = Add(a{i}, first)\n" for i in range(count)
    )
    model = small_models.parse(
        f"layers (float[32, {width}] x0) => (float[32, {width}] x{count}) {{ first = Neg(x0)\n {body} }}"
    )
    random = np.random.default_rng(0)
    for i in range(count):
        weights = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{i}"))
    feed = {"x0": random.standard_normal((32, width), np.float32)}
    return model, feed, willow.compile(model, device="reference").run(feed)


@pytest.mark.parametrize("name", ["candy-8", "shufflenet-v2", "ultraface", "mnist", "ppocr-cls", "yunet", "magika"])
def test_a_real_model_runs_wholly_on_the_chip(models, name):
    feed = stored_tensors(models / name, "input")
    engine = compile_for(models / name / "model.onnx", feed, "ipu2")
    offline = engine.report()
    assert disagreement(engine.run(feed), stored_tensors(models / name, "output")) is None
    report = engine.report()
    assert report["cycles"] == offline["cycles"] == sum(report["phases"].values())
    assert report["cycles"] == sum(layer[phase] for layer in report["layers"] for phase in report["phases"])
    assert report["seconds"] == pytest.approx(report["cycles"] / 1.33e9)
    assert max(report["tiles"]["bytes"]) == report["tiles"]["peak_bytes"] <= report["tiles"]["capacity_bytes"] == 638976


def test_a_float16_model_is_within_its_tolerance(models):
    feed, expected = (stored_tensors(models / "squeezenet-fp16", role) for role in ("input", "output"))
    got = compile_for(models / "squeezenet-fp16" / "model.onnx", feed, "ipu2").run(feed)
    for name, array in expected.items():
        np.testing.assert_allclose(got[name], array, rtol=0, atol=FLOAT16_TOLERANCE * array.max(), strict=True)


@pytest.mark.full
@pytest.mark.parametrize(("name", "device"), [("resnet-50", "ipu2"), ("minilm-l6", "ipu2"), ("bert-base", "ipu2:2")])
def test_an_exported_model_agrees_with_onnx_runtime(name, device, tmp_path):
    import onnxruntime

    case = suite.load_case(name, tmp_path)
    session = onnxruntime.InferenceSession(case.model)
    expected = dict(zip((output.name for output in session.get_outputs()), session.run(None, case.feed), strict=True))
    engine = compile_for(case.model, case.feed, device, pipelining=True)
    assert disagreement(engine.run(case.feed), expected) is None
    report = engine.report()
    assert report["cycles_between_batches"] <= report["cycles"] * 1.1 / len(report["chip_cycles"])


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet-50", "minilm-l6"])
def test_a_model_takes_at_most_twice_the_cycles_of_its_products(name, tmp_path):
    whole, apart = accelerator.cycles_whole_and_apart(suite.load_case(name, tmp_path))
    assert whole <= 2 * apart


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_random_graphs_agree_with_the_reference(first):
    machines = ["ipu2", machine(tiles=4), machine(tiles=7, chips=3), machine(tiles=60, tile_bytes=65536)]
    for seed in range(first, first + 100):
        graph = RandomGraph(seed, dynamic=seed % 2 == 1)
        model = graph.model().SerializeToString()
        expected = willow.compile(model, device="reference").run(graph.feed)
        engine = compile_for(model, graph.feed, machines[seed // 2 % len(machines)], stream_weights=seed % 5 == 0)
        for _ in range(2):
            assert_close(engine.run(graph.feed), expected, f"seed {seed}")


def test_estimates_are_near_the_published_measurements():
    assert (
        statistics.median(abs(accelerator.relative_error(product)) for product in accelerator.PUBLISHED)
        <= MOST_MEDIAN_ERROR
    )


def test_no_estimate_passes_the_peak_of_the_matrix_units():
    for dtype, flops in (("float16", 128), ("float32", 32)):
        assert accelerator.estimated_tflops(accelerator.Product(2048, dtype, 4096, 0)) < 1472 * flops * 1.85e-3


def test_an_op_is_cut_into_passes_where_memory_is_short():
    model, feed, expected = layers(count=1)
    roomy, tight = (
        compile_for(model, feed, machine(tiles=2, tile_bytes=size), stream_weights=True) for size in (1 << 20, 90_000)
    )
    assert_close(tight.run(feed), expected, "tight")
    assert tight.report()["tiles"]["peak_bytes"] <= 90_000 < roomy.report()["tiles"]["peak_bytes"]
    assert tight.report()["phases"]["sync"] > roomy.report()["phases"]["sync"]


def test_a_model_that_does_not_fit_says_why_and_what_would_help():
    model, feed, expected = layers()
    small = {"tiles": 4, "tile_bytes": 200_000}
    pattern = (
        r"the fullest tile, \d of chip 0, needs (\d+) bytes, which is (\d+) over its 200000\."
        r".*largest tensors are: weights of '[^']*MatMul.*more chips, weights streamed from the host, or half precision"
    )
    with pytest.raises(willow.OutOfMemoryError, match=pattern):
        willow.compile(model, device=machine(**small))
    assert_close(compile_for(model, feed, machine(**small, chips=2)).run(feed), expected, "more chips")
    streamed = compile_for(model, feed, machine(**small), stream_weights=True)
    assert_close(streamed.run(feed), expected, "streamed")
    assert streamed.report()["host"]["load_bytes"] == 0
    assert streamed.report()["host"]["bytes"] >= 4 * 256 * 256 * 4
    half = compile_for(model, feed, machine(**small), precision="half").run(feed)["x4"]
    np.testing.assert_allclose(half, expected["x4"], rtol=0, atol=HALF_TOLERANCE * np.abs(expected["x4"]).max())


def test_a_pipeline_takes_a_batch_as_often_as_its_slowest_chip_allows():
    model, feed, expected = layers(count=8)
    engine = compile_for(model, feed, machine(tiles=16, chips=4), pipelining=True)
    assert_close(engine.run(feed), expected, "pipelined")
    report = engine.report()
    assert max(report["chip_cycles"]) <= report["cycles_between_batches"] < report["cycles"] * 0.4
    plain = compile_for(model, feed, machine(tiles=16, chips=4)).report()
    assert plain["cycles_between_batches"] == plain["cycles"] == report["cycles"]


def test_nodes_run_on_the_chips_that_the_model_names():
    model, feed, expected = layers()
    for node in model.graph.node:
        if node.op_type == "MatMul":
            node.metadata_props.add(
                key="willow.chip", value={"p0": "0", "p1": "2", "p2": "0", "p3": "2"}[node.output[0]]
            )
    engine = compile_for(model, feed, machine(tiles=8, chips=3))
    assert_close(engine.run(feed), expected, "placed")
    assert [cycles > 0 for cycles in engine.report()["chip_cycles"]] == [True, False, True]
    with pytest.raises(willow.Error, match="is placed on chip 2, but a replica has 2"):
        willow.compile(model, device="ipu2:2", sharding="manual")


def test_replicas_share_the_chips():
    model, feed, _ = layers()
    one, two = (compile_for(model, feed, machine(tiles=8, chips=2 * n), replicas=n).report() for n in (1, 2))
    assert (two["cycles"], two["replicas"]) == (one["cycles"], 2)
    with pytest.raises(willow.Error, match="2 replicas cannot share 3 chips"):
        willow.compile(model, device="ipu2:3", replicas=2)


def test_elementwise_ops_after_a_product_need_no_exchange():
    model, feed, _ = layers(count=1)
    found = {layer["name"]: layer for layer in compile_for(model, feed, "ipu2").report()["layers"]}
    assert found["Tanh:a0"]["compute"] > 0 == found["Tanh:a0"]["exchange"] == found["Tanh:a0"]["sync"]


def test_what_tiles_lack_runs_on_the_host_with_a_warning(capfd):
    model = small_models.parse("""
        mixed (float[8] x) => (float[8] y) {
            a = Neg(x)
            wide = Cast <to = 11> (a)
            root = Exp(wide)
            b = Cast <to = 1> (root)
            y = Add(b, x)
        }""")
    engine = willow.compile(model, device="ipu2")
    x = np.linspace(-1, 1, 8, dtype=np.float32)
    np.testing.assert_array_equal(engine.run({"x": x})["y"], np.exp(-x.astype(np.float64)).astype(np.float32) + x)
    assert [part["target"].split("/")[0] for part in engine.report()["partitions"]] == ["tile", "cpu", "tile"]
    assert "tile/ipu2 cannot run nodes" in capfd.readouterr().err


def test_weights_change_with_no_compile():
    model, feed, _ = layers(count=1)
    engine = compile_for(model, feed, machine(tiles=8), constant_weights=False)
    engine.run(feed)
    engine.set_weights({"w0": np.zeros((256, 256), np.float32)})
    np.testing.assert_array_equal(engine.run(feed)["x1"], -feed["x0"])
    assert engine.report()["compiles"] == 1


def test_a_machine_file_is_in_the_key_and_in_an_export(tmp_path):
    model, feed, expected = layers(count=1)
    path, cycles = tmp_path / "chip.json", []
    for flops in (32, 8):
        path.write_text("\ufeff" + machine(tiles=8, matrix_flops_fp32=flops) + "\r\n")
        engine = willow.compile(model, device=str(path), cache_dir=tmp_path / "cache")
        cycles.append(engine.report()["cycles"])
    assert cycles[1] > 2 * cycles[0]
    engine.save(tmp_path / "model.willow")
    path.unlink()
    loaded = willow.load(tmp_path / "model.willow")
    assert_close(loaded.run(feed), expected, "loaded")
    assert (loaded.report()["cycles"], loaded.report()["compiles"]) == (cycles[1], 0)


@pytest.mark.parametrize(
    ("device", "message"),
    [
        (machine(tiles=0), "the field 'tiles' must be a whole number from 1 to 16384, not 0"),
        (machine(tiles=2.5), "the field 'tiles' must be a whole number"),
        (machine(clock_hz="fast"), "the field 'clock_hz' must be a number"),
        (machine(tile=4), "there is no field 'tile'; there are"),
        (machine(base="ipu9"), "the field 'base' must be"),
        ('{"chips": 1}', "the field 'tiles' is missing"),
        ('{"chips": ', "this is not JSON"),
        ("ipu2:0", "the field 'chips' must be"),
        ("ipu2:x", "the field 'chips' must be"),
        ("absent.json", "absent.json: cannot open"),
        ("ipu3", "the device 'ipu3' is not available"),
    ],
)
def test_a_mistake_in_a_machine_names_the_field(device, message):
    with pytest.raises(willow.Error, match=message):
        willow.compile(small_models.difference(), device=device)


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ('{"tiles": ' + "[" * 8000 + "]" * 8000 + "}", "nested more than 16 deep"),
        ("ipu2:" + "[" * 8000 + "]" * 8000, "nested more than 16 deep"),
        (machine().ljust(16385), "longer than 16384 bytes"),
    ],
    ids=["deep field", "deep count", "long"],
)
def test_an_outsize_description_is_refused(device, message):
    with pytest.raises(willow.Error, match=message):
        willow.compile(small_models.difference(), device=device)


def test_a_machine_file_is_read_up_to_its_limit(tmp_path):
    model, path = layers(count=1)[0], tmp_path / "chip.json"
    path.write_text(machine(tiles=8).rjust(16384))
    assert willow.compile(model, device=str(path)).report()["tiles"]["count"] == 8
    path.write_text(machine(tiles=8).ljust(16385))
    with pytest.raises(willow.Error, match="longer than 16384 bytes"):
        willow.compile(model, device=str(path))


def test_the_slowest_sync_still_gives_even_stages():
    """A product counts as four syncs, and a Tanh as one."""
    tail = " ".join(f"t{i + 1} = Tanh(t{i})" for i in range(8))
    model = small_models.parse(
        f"g (float[8, 8] x) => (float[8, 8] t8) {{ p = MatMul(x, x)  t0 = MatMul(p, x)  {tail} }}"
    )
    report = willow.compile(model, device=machine(tiles=4, chips=2, sync_cycles=10**9)).report()
    assert [layer["name"] for layer in report["layers"][:3]] == ["MatMul:p", "MatMul:t0", "(to chip 1)"]


def test_more_cycles_than_can_be_counted_are_an_error():
    model = small_models.parse(f"g (float[{2**31}] x) => (float[{2**31}] y) {{ a = Neg(x)  y = Tanh(a) }}")
    slow_link = machine(chips=2, tiles=64, tile_bytes=2**30, clock_hz=1e12, link_bytes_per_second=1e3)
    with pytest.raises(willow.Error, match="too many to count"):
        willow.compile(model, device=slow_link, offline=True).report()


def test_passes_whose_code_overfills_a_tile_are_refused_before_they_are_planned():
    model = small_models.parse("g (float[1, 512] x, float[512, 512] w) => (float[1, 512] y) { y = MatMul(x, w) }")
    with pytest.raises(willow.OutOfMemoryError, match=r"over its 2048\. That is the code of a layer's \d+ passes"):
        willow.compile(model, device=machine(tiles=1, tile_bytes=2048))
