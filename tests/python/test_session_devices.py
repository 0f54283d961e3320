"""What a session does on the simulator and on an offline device that it does not do on the CPU."""

import json

import numpy as np
import pytest
import small_models
from numpy.testing import assert_array_equal
from test_session import counting, report, run

import willowrt as popart

SIMULATOR = popart.DeviceManager().createIpuModelDevice
OFFLINE = popart.DeviceManager().createOfflineIPUDevice
SMALL = {"tilesPerIPU": 4}
SIZE = 32
WEIGHTS = [counting(SIZE, SIZE) % 3, counting(SIZE, SIZE) % 5]
X = counting(SIZE, SIZE) % 7
Y = X @ WEIGHTS[0] @ WEIGHTS[1]


def products(device, batches=1, **options):
    """A session of two products, which are placed on chips 0 and 1. Whole numbers keep every result exact."""
    builder = popart.Builder()
    y = builder.addInputTensor("FLOAT", X.shape, "x")
    for chip, weight in enumerate(WEIGHTS):
        with builder.virtualGraph(chip):
            y = builder.aiOnnx.matmul([y, builder.addInitializedInputTensor(weight)])
    settings = popart.SessionOptions(instrumentWithHardwareCycleCounter=True, **options)
    return popart.InferenceSession(builder.getModelProto(), popart.DataFlow(batches, [y]), device, userOptions=settings)


def checked(session, copies=1):
    """Runs a step of that many copies of X, and returns the report."""
    session.prepareDevice()
    (result,) = run(session, {"x": np.stack([X] * copies)}).values()
    assert_array_equal(result.reshape(copies, *Y.shape), [Y] * copies)
    return report(session)


@pytest.mark.parametrize("create", [SIMULATOR, OFFLINE])
class TestOptions:
    def test_choose_the_machine(self, create, tmp_path):
        def figures(device):
            return device.ipuVersion, device.numIpus, device.tilesPerIPU

        assert figures(create()) == ("ipu2", 1, 1472)
        assert figures(create({"ipuVersion": "ipu1", "numIPUs": "2", "compileIPUCode": False})) == ("ipu1", 2, 1216)
        assert figures(create({"numIPUs": np.int64(4), "tilesPerIPU": 20})) == ("ipu2", 4, 20)
        (tmp_path / "mine.json").write_text(json.dumps({"base": "bow", "name": "mine", "tiles": 8}))
        assert figures(create({"ipuVersion": tmp_path / "mine.json", "numIPUs": 2})) == ("mine", 2, 8)
        assert create().canCompileOffline() == (create().type == popart.DeviceType.OfflineIpu) == (create is OFFLINE)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"numIpus": 1}, "no device option 'numIpus'"),
            *(({"numIPUs": count}, "'numIPUs' must be a positive") for count in (0, -1, 1.5, "", "2x", 2**40, None)),
            ({"numIPUs": 65}, "'chips' must be"),
            ({"tilesPerIPU": 0}, "'tilesPerIPU' must be a positive"),
            ({"ipuVersion": "cpu"}, "'ipuVersion' must be"),
            ({"compileIPUCode": "perhaps"}, "'compileIPUCode' must be true or false"),
        ],
    )
    def test_that_are_wrong_are_named(self, create, options, message):
        with pytest.raises(popart.Error, match=message):
            create(options)


@pytest.mark.parametrize(("mode", "busy"), [("Off", 1), ("Manual", 2), ("Auto", 2)])
def test_the_virtual_graph_mode_chooses_the_chips(mode, busy):
    session = products(SIMULATOR(SMALL | {"numIPUs": 2}), virtualGraphMode=popart.VirtualGraphMode[mode])
    assert np.count_nonzero(checked(session)["chip_cycles"]) == busy


def test_a_pipeline_overlaps_the_batches_of_a_step():
    cycles = {}
    for pipelined in (False, True):
        options = {"batches": 5, "virtualGraphMode": popart.VirtualGraphMode.Manual, "enablePipelining": pipelined}
        session, offline = (products(create(SMALL | {"numIPUs": 2}), **options) for create in (SIMULATOR, OFFLINE))
        figures = checked(session, 5)
        offline.prepareDevice(False)
        cycles[pipelined] = session.getCycleCount()
        assert cycles[pipelined] == offline.getCycleCount() == figures["cycles"] + 4 * figures["cycles_between_batches"]
    assert cycles[True] < cycles[False]


def test_replicas_run_side_by_side():
    replicated = {"enableReplicatedGraphs": True, "replicatedGraphCount": 2}
    one, two = products(SIMULATOR(SMALL), 3), products(SIMULATOR(SMALL | {"numIPUs": 2}), 3, **replicated)
    assert (checked(one, 3)["replicas"], checked(two, 6)["replicas"]) == (1, 2)
    assert one.getCycleCount() == two.getCycleCount()
    with pytest.raises(popart.Error, match="2 replicas cannot share 1 chip"):
        products(SIMULATOR(SMALL), **replicated).prepareDevice()


def test_cycles_follow_the_branch_that_each_batch_takes():
    model = small_models.parse("""
        choice (bool heavy, float[32, 32] x) => (float[32, 32] y) {
            y = If(heavy) <then_branch = long () => (float[32, 32] a) { a = MatMul(x, x) },
                           else_branch = short () => (float[32, 32] b) { b = Neg(x) }>
        }""")
    options = popart.SessionOptions(instrumentWithHardwareCycleCounter=True)
    session = popart.InferenceSession(
        model.SerializeToString(), popart.DataFlow(2, ["y"]), SIMULATOR(SMALL), userOptions=options
    )
    session.prepareDevice()

    def cycles(*heavy):
        run(session, {"heavy": np.array(heavy), "x": np.stack([X, X])})
        return session.getCycleCount()

    assert cycles(True, True) - cycles(True, False) == cycles(False, True) - cycles(False, False) > 0


def test_streamed_weights_cross_with_each_batch():
    kept, streamed = (checked(products(SIMULATOR(SMALL), streamWeights=on))["host"] for on in (False, True))
    assert streamed["bytes"] >= kept["bytes"] + sum(weight.nbytes for weight in WEIGHTS)


def test_an_offline_device_fills_the_cache_for_the_simulator(tmp_path):
    caching = {"enableEngineCaching": True, "cachePath": tmp_path}
    offline = products(OFFLINE(SMALL), **caching)
    offline.prepareDevice(loadEngine=False)
    with pytest.raises(popart.Error, match=r"offline device .* cannot run"):
        run(offline, {"x": X})
    simulated = checked(products(SIMULATOR(SMALL), **caching))
    assert (report(offline)["cache"], simulated["cache"]) == ("miss", "hit")
    assert report(offline)["cycles"] == simulated["cycles"]
    assert checked(products(SIMULATOR({"tilesPerIPU": 8}), **caching))["cache"] == "miss"


def test_an_offline_export_runs_on_the_same_machine_with_no_compile(tmp_path):
    file, machine = tmp_path / "model.willow", SMALL | {"numIPUs": 2}
    offline = products(OFFLINE(machine))
    offline.compileAndExport(file)
    session = products(SIMULATOR(machine))
    session.loadExecutable(file)
    assert checked(session)["compiles"] == 0

    for other in (SIMULATOR(SMALL), SIMULATOR({"numIPUs": 2}), popart.DeviceManager().createCpuDevice()):
        with pytest.raises(popart.Error, match="was compiled for the device"):
            products(other).loadExecutable(file)
    with pytest.raises(popart.Error, match="number of replicas is 1, but the session's is 2"):
        products(SIMULATOR(machine), enableReplicatedGraphs=True, replicatedGraphCount=2).loadExecutable(file)

    offline.loadExecutable(file)
    with pytest.raises(popart.Error, match="offline"):
        run(offline, {"x": X})


def test_a_session_takes_an_engines_export_under_another_name_for_its_machine(tmp_path):
    model, file = small_models.difference().SerializeToString(), tmp_path / "model.willow"
    shapes = {"a": (1, 3), "b": (1, 3)}
    popart.compile(model, {"base": "ipu2", "tiles": 4}, shapes=shapes, fix_shapes=True).save(file)
    session = popart.InferenceSession(model, popart.DataFlow(1, ["negated"]), SIMULATOR(SMALL))
    session.loadExecutable(file)
    session.prepareDevice()
    assert_array_equal(run(session, {"a": counting(1, 3), "b": 3 * counting(1, 3)})["negated"], 2 * counting(1, 3))
