"""Exported executables: saving, loading, damage, other processors, and files of every format version."""

from pathlib import Path

import container
import numpy as np
import onnx
import pytest
from damage import MISHAPS, flipped
from numpy.testing import assert_array_equal
from small_models import Dense

import willowrt as willow

DENSE = Dense(width=4)
FIXTURES = Path(__file__).parents[1] / "fixtures"

each_storage = pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])


def export(folder, external=False, **options):
    """Leaves nothing but the exported file, which holds the variant for axis 0."""
    holder = DENSE.save(folder / "model.onnx", external)
    engine = willow.compile(folder / "model.onnx", **options)
    engine.run(DENSE.feed())
    engine.save(folder / "model.willow")
    for path in {holder, folder / "model.onnx"}:
        path.unlink()
    return folder / "model.willow"


@each_storage
def test_it_opens_whole_and_compiles_only_new_variants(tmp_path, external):
    engine = willow.load(export(tmp_path, external), threads=1)
    assert [spec.name for spec in engine.inputs] == ["x", "axis"]
    assert_array_equal(engine.read_weight("w"), DENSE.weights["w"])
    assert [DENSE.check(engine, rows, axis)["compiles"] for rows, axis in [(3, 0), (9, 0), (3, 1)]] == [0, 0, 1]
    assert engine.report()["threads"] == 1

    engine.save(tmp_path / "new" / "folder" / "again.willow")
    again = willow.load(tmp_path / "new" / "folder" / "again.willow", compile_on_run=False)
    assert [DENSE.check(again, axis=axis)["compiles"] for axis in (0, 1)] == [0, 0]


def test_it_keeps_the_options_that_say_what_is_compiled(tmp_path):
    path = export(tmp_path, shapes={"x": (3, 4)}, fix_shapes=True, outputs=["product"], precision="half")
    for instruction_set in willow.instruction_sets():
        engine = willow.load(path, instruction_set=instruction_set)
        assert engine.example_shapes["x"] == (3, 4)
        assert engine.report()["precision"] == "half"
        assert_array_equal(engine.run(DENSE.feed())["product"], DENSE.feed()["x"] @ DENSE.weights["w"])
        with pytest.raises(willow.Error, match="'x'"):
            engine.run(DENSE.feed(rows=5))


@each_storage
def test_it_keeps_weights_that_were_set(tmp_path, external):
    other = Dense(seed=1, width=4)
    engine = willow.load(export(tmp_path, external, constant_weights=False))
    engine.set_weights(other.weights)
    engine.save(tmp_path / "model.willow")
    for instruction_set in willow.instruction_sets():
        loaded = willow.load(tmp_path / "model.willow", instruction_set=instruction_set, cache_dir=tmp_path / "cache")
        other.check(loaded)
        other.check(loaded, axis=1)
        loaded.set_weights(DENSE.weights)
        DENSE.check(loaded)


def test_saving_is_deterministic(tmp_path):
    assert export(tmp_path, threads=1).read_bytes() == export(tmp_path, threads=2).read_bytes()


@each_storage
def test_another_instruction_set_compiles_through_the_cache(tmp_path, external):
    if len(willow.instruction_sets()) == 1:
        pytest.skip("this processor has one instruction set")
    path = export(tmp_path, external, instruction_set=willow.instruction_sets()[-1])
    reports = [DENSE.check(willow.load(path, instruction_set="baseline", cache_dir=tmp_path / "cache")) for _ in "12"]
    assert [(report["cache"], report["compiles"]) for report in reports] == [("miss", 1), ("hit", 0)]
    assert reports[1]["instruction_set"] == "baseline"


@each_storage
@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("cached", [False, True])
def test_a_live_engine_outlives_the_file(tmp_path, external, mishap, cached):
    path = export(tmp_path, external)
    engine = willow.load(path, cache_dir=tmp_path / "cache" if cached else None)
    MISHAPS[mishap](path)
    assert [DENSE.check(engine, axis=axis)["compiles"] for axis in (0, 1)] == [0, 1]
    engine.save(path)
    DENSE.check(willow.load(path))


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_every_damaged_byte_is_an_error(tmp_path, damage):
    content = export(tmp_path, external=True).read_bytes()
    with (tmp_path / "damaged.willow").open("wb", buffering=0) as file:
        for place in range(len(content)):
            file.seek(0)
            file.truncate(file.write(content[:place] if damage == "cut" else flipped(content, place, 1 << place % 8)))
            with pytest.raises(willow.Error, match=r"damaged\.willow"):
                willow.load(file.name)


def test_other_files_are_errors(tmp_path):
    path = export(tmp_path)
    with pytest.raises(willow.Error, match=r"model\.willow"):
        willow.compile(path)
    path.write_bytes(path.read_bytes() + b"\0")
    for other in (path, DENSE.save(tmp_path / "model.onnx"), tmp_path / "absent", tmp_path):
        with pytest.raises(willow.Error, match=other.name):
            willow.load(other)
    with pytest.raises(willow.Error, match="bytes"):
        willow.load(b"content")


def test_a_failed_save_names_the_file_and_leaves_nothing(tmp_path):
    engine = willow.load(export(tmp_path))
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "model.willow" / "inside"):
        with pytest.raises(willow.Error, match=str(tmp_path)):
            engine.save(path)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "model.willow"]


class TestFormat:
    def test_is_as_the_manual_says(self, tmp_path):
        """The weights span several of the checksum's chunks."""
        dense = Dense(width=400)
        data = dense.save(tmp_path / "model.onnx", external=True)
        engine = willow.compile(
            tmp_path / "model.onnx", shapes={"x": (3, 400)}, constant_weights=False, instruction_set="baseline"
        )
        dense.check(engine)
        engine.set_weights({"b": -dense.weights["b"]})
        engine.save(tmp_path / "model.willow")

        options, sections = container.read(tmp_path / "model.willow")
        assert options == {
            **{"constant_weights": False, "device": "cpu", "disabled_passes": [], "fix_shapes": False},
            **{"outputs": [], "precision": "full", "shapes": {"x": [3, 400]}},
            **{"pipelining": False, "replicas": 1, "sharding": "auto", "stream_weights": False},
            **{"picture_inputs": {}, "picture_outputs": {}},
        }
        by_kind = {kind: (name, content) for kind, name, content in sections}
        assert sorted(by_kind) == ["compiled", "external", "model", "weight"]
        assert by_kind["model"] == ("", (tmp_path / "model.onnx").read_bytes())
        assert by_kind["external"] == (data.name, data.read_bytes())
        assert by_kind["compiled"][0].endswith(" cpu/baseline")
        weight = onnx.load_tensor_from_string(by_kind["weight"][1])
        assert weight.name == "b"
        assert_array_equal(onnx.numpy_helper.to_array(weight), -dense.weights["b"])

    @pytest.mark.parametrize("compiled", [[], [("compiled", "another-build cpu/avx2", b"private")]])
    def test_another_builds_file_compiles_through_the_cache(self, tmp_path, compiled):
        options, sections = container.read(export(tmp_path, external=True))
        portable = [section for section in sections if section[0] != "compiled"]
        path = container.write(tmp_path / "other.willow", options, portable + compiled)
        reports = [DENSE.check(willow.load(path, cache_dir=tmp_path / "cache")) for _ in range(2)]
        assert [(report["cache"], report["compiles"]) for report in reports] == [("miss", 1), ("hit", 0)]

    @pytest.mark.parametrize("fault", ["no model", "no data", "two models", "bad weight", "bad shapes", "no options"])
    def test_a_file_that_breaks_its_rules_is_an_error(self, tmp_path, monkeypatch, fault):
        options, sections = container.read(export(tmp_path, external=True))
        model, external = ([section for section in sections if section[0] == kind] for kind in ("model", "external"))
        # Files beside it must not stand in for missing sections.
        DENSE.save(tmp_path / "model.onnx", external=True)
        monkeypatch.chdir(tmp_path)
        parts = {
            "no model": (options, external),
            "no data": (options, model),
            "two models": (options, model * 2 + external),
            "bad weight": (options, [*model, *external, ("weight", "", b"\xff")]),
            "bad shapes": (options | {"shapes": 7}, model + external),
            "no options": ([], model + external),
        }
        with pytest.raises(willow.Error, match=r"bad\.willow"):
            DENSE.check(willow.load(container.write(tmp_path / "bad.willow", *parts[fault])))

    def test_a_later_version_is_an_error(self, tmp_path):
        options, sections = container.read(export(tmp_path))
        with pytest.raises(willow.Error, match=r"later\.willow.*version"):
            willow.load(container.write(tmp_path / "later.willow", options, sections, version=2))

    @pytest.mark.parametrize("instruction_set", willow.instruction_sets())
    def test_version_1_opens(self, instruction_set):
        """It holds y = Relu(x·w + b), with external weights, of which b was set anew, and returns `biased` too."""
        engine = willow.load(FIXTURES / "version-1.willow", instruction_set=instruction_set)
        assert engine.example_shapes == {"x": (2, 2)}
        assert engine.read_weight("w").tolist() == [[1, 2, 3], [4, 5, 6]]
        outputs = engine.run({"x": np.array([[1, 0], [0, -1], [2, 1]], np.float32)})
        assert [(name, array.tolist()) for name, array in outputs.items()] == [
            ("y", [[11, 0, 3.5], [6, 0, 0], [16, 0, 12.5]]),
            ("biased", [[11, -18, 3.5], [6, -25, -5.5], [16, -11, 12.5]]),
        ]
