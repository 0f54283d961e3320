"""A signal's handler runs during a long call, and what it raises ends that."""

import signal

import numpy as np
import pytest
from onnx import helper
from text_models import model_of

import willowrt as willow

LOOP = model_of("""g (int64 turns, float[4] x) => (float[4] y) {
    y = Loop(turns, "", x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
        d = Identity(c)  w = Neg(v) }> }""")
X = np.float32([1, 2, 3, 4])


@pytest.fixture
def press_ctrl_c_soon():
    """After some processor time, however busy the machine is."""
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_run_ends_and_the_engine_goes_on(press_ctrl_c_soon, device):
    engine = willow.compile(LOOP, device)
    engine.run({"turns": np.array(5000), "x": X})
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt) as caught:
        engine.run({"turns": np.array(2**60), "x": X}, timeout=60)
    assert not isinstance(caught.value.__context__, willow.DeadlineExceeded)
    assert engine.run({"turns": np.array(5001), "x": X})["y"].tolist() == (-X).tolist()


def test_a_compile_ends_and_leaves_no_executable(press_ctrl_c_soon, tmp_path):
    model = model_of("g (float[4] v0) => (float[4] v300000) {}")
    model.graph.node.extend(helper.make_node("Sin", [f"v{at}"], [f"v{at + 1}"]) for at in range(300_000))
    content = model.SerializeToString()
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        willow.compile(content, cache_dir=tmp_path)
    assert "executable" not in [entry.kind for entry in willow.list_cache(tmp_path)]
