"""The backend for torch.compile, against eager PyTorch."""

import copy
import gc
import logging
import math
import weakref

import pytest

import willowrt

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture
def engines(torch, monkeypatch):
    """Weak references to the engines that are compiled. Gradients are off."""
    made, compile = [], willowrt.compile

    def noting(*arguments, **options):
        engine = compile(*arguments, **options)
        made.append(weakref.ref(engine))
        return engine

    monkeypatch.setattr(willowrt, "compile", noting)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield made


@pytest.fixture
def agrees(torch, engines, caplog):
    """Holds a compiled function to the eager one on each tuple of arguments. PyTorch may run only the ops `left`."""

    def check(function, *calls, left=(), **options):
        compiled = torch.compile(function, backend="willow", **{"fullgraph": True} | options)
        for arguments in calls:
            torch.testing.assert_close(compiled(*arguments), function(*arguments), equal_nan=True)
        said = [record.getMessage() for record in caplog.records if record.name == "willowrt.torch"]
        assert said == [f"PyTorch runs {op} (×1)." for op in left]
        assert engines
        return compiled

    return check


ELEMENTWISE = [
    "x + i, i * 2.5, i / 2, i + True, x.double() * i, i.int() + i[0, 0], x.half() * 1e5 / 1e5, x.bfloat16() + x",
    "torch.add(x, x, alpha=3), 2 - x, torch.sub(i, 1, alpha=2), -x, abs(i), i.byte() + 200",
    "x.fmod(0.3), i.fmod(-4), i.fmod(2.5)",
    "i // 3, i % -3, torch.div(i, -2, rounding_mode='trunc'), torch.div(i, i - 20, rounding_mode='floor')",
    "torch.full_like(i, -128).char() // (i.char().abs() + 3), torch.full_like(i, 127).char() // (i.char() - 20)",
    "x.clamp(min=0), x.clamp(max=0), x.clamp(1, -1), i.clamp(min=0.5), x.clamp(min=x.flip(0)), torch.maximum(x, i)",
    "x**2, x**0.5, x**-0.5, x**-1, 2**x, i**3, i**0.5, x**x, x**0",
    "x > 0, i <= 0.5, i == x, x != x, x.half() == 0.1, i >= i[0], (x > 0) & (i > 0), ~(x > 0), i ^ 5, ~i",
    "torch.where(x > 0, i, 0.5), x.masked_fill(i > 0, -math.inf), x.isnan(), x.isinf(), torch.logical_or(x, i)",
    "x.exp(), x.log(), x.rsqrt(), x.tanh(), x.sigmoid(), x.erf(), x.sin(), i.sqrt(), x.round(), i.floor(), x.relu()",
    "F.gelu(y), F.gelu(y, approximate='tanh'), F.silu(y), F.hardswish(y), F.hardsigmoid(y),"
    " F.relu6(y), F.elu(y), F.leaky_relu(y)",
]
MOVING = [
    "y.slice_scatter(y[:, :2] * 2, 1, 1, 3), y.slice_scatter(y[..., :3], 3, -3), y.slice_scatter(y[:1], 0, None, -1)",
    "y.flatten(1) + 1, y.permute(0, 2, 3, 1) * 2, y[:, 1:, ::2, -3:-1] + 1,"
    " y[-1, 2].sin(), y.flip(1, 3), y[:1].expand(5, -1, -1, -1) + 1",
    "torch.cat([y, y.double()], -1), torch.stack([y, y], 1) + 1, y.repeat(2, 1, 1, 1, 2),"
    " [part + 1 for part in y.split(3, 1)]",
    "F.pad(y, (1, -2, 0, 3), value=2), F.pad(y, (1, 2, 3, 0), 'reflect'), F.pad(y, (1, 2, 3, 0), 'replicate'),"
    " y.tril(1), y.triu()",
    "F.embedding(i % 3, x), y[:, i % 4 - 2], y[i % 2, i[0] % 4], y.index_select(2, i[0] % 4), x.gather(1, i % 4)",
    "torch.arange(y.shape[2]) * 2, torch.arange(1, 2, 0.3), torch.full_like(i, 3),"
    " y.new_ones(y.shape[0], 2), y * torch.tensor(2.0)",
]
LAYERS = [
    "F.instance_norm(y), y.var(1), y.std(), y.var((0, 3), correction=0, keepdim=True), y[:1].var(0), x.var(1)",
    "y @ y.mT, F.linear(y, y[0, 0], y[0, 0, :, 0]), torch.baddbmm(y[0, :, :, :1], y[0], y[1].mT, beta=2, alpha=3)",
    "F.conv2d(y, y[:, :2, :3, :2], stride=2, padding=(1, 0), groups=2),"
    " F.conv_transpose2d(y, y.transpose(0, 1), None, 2, 1, 1)",
    "F.max_pool2d(y, 3, 2, 1, ceil_mode=True), F.avg_pool2d(y, 3, 2, 1, True),"
    " F.avg_pool2d(y, 2, 1, 1, count_include_pad=False)",
    "F.interpolate(y, scale_factor=2), F.interpolate(y, (5, 11), mode='bilinear'), F.adaptive_avg_pool2d(y, (3, 2))",
    "F.interpolate(y, scale_factor=3, mode='bilinear', align_corners=True), F.layer_norm(y, y.shape[2:]),"
    " F.group_norm(y, 2)",
    "y.softmax(1), y.log_softmax(-1), y.mean((0, 2)), y.sum(), i.int().sum(0, True), y.amax(1),"
    " x.max(), (i > 8).any(1)",
    "y.argmax(1), y.argmin(), x.argmax(1, True), i.cumsum(1), (i > 0).cumsum(0), i.sum().cumsum(0)",
    "attend(y, y, y), attend(y, y, y, is_causal=True, scale=0.3), attend(y, y, y, y[:, :1, :, :6] > 1)",
]


@pytest.mark.parametrize("expressions", ELEMENTWISE + MOVING + LAYERS)
def test_follows_pytorch(torch, agrees, expressions):
    functional = torch.nn.functional
    names = {"torch": torch, "math": math, "F": functional, "attend": functional.scaled_dot_product_attention}
    x = torch.tensor([[0.1, -0.0, 2.5, -1.5], [math.nan, math.inf, -math.inf, 0], [1, -3, 0.5, 7]])
    agrees(eval(f"lambda x, i, y: ({expressions})", names), (x, torch.randint(-9, 10, (3, 4)), torch.randn(2, 4, 6, 8)))


def network(torch):
    nn = torch.nn
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)]
    return nn.Sequential(*layers).eval()


@pytest.mark.parametrize(("activation", "norm_first"), [("relu", False), ("gelu", True)])
def test_an_encoder_layer(torch, agrees, activation, norm_first):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, 0, activation, batch_first=True, norm_first=norm_first).eval()
    agrees(layer, (torch.randn(2, 5, 16),), (torch.randn(3, 7, 16),))
    masked = torch.randn(2, 5, 16), None, torch.arange(5) > torch.tensor([[2], [4]])
    torch.testing.assert_close(torch.compile(layer, backend="willow")(*masked), layer(*masked))


def test_one_engine_serves_all_sizes(torch, agrees, engines):
    def function(x, count):
        return x.reshape(x.shape[0], -1)[:, : x.shape[2] // 2 + 1] * x.shape[1] + count

    model = network(torch)
    agrees(model, *((torch.randn(n, 3, 5 + n, 9),) for n in (2, 4, 7)), dynamic=True)
    agrees(function, *((torch.randn(n, n + 1, 9 + n), 2 * n) for n in (2, 4, 7)), dynamic=True)
    assert [engine().report()["compiles"] for engine in engines] == [1, 1]


def test_what_willow_lacks_is_left_and_named(torch, agrees, engines):
    model = network(torch)
    agrees(lambda x: model(torch.lgamma(x.exp())).softmax(1), (torch.randn(2, 3, 8, 8),), left=["aten.lgamma.default"])
    assert len(engines) == 2


@pytest.mark.parametrize(
    "change", ["in place", "through data", "one through data", "new data", "new parameter", "state dict"]
)
def test_a_changed_weight_gets_its_own_answer(torch, agrees, engines, change):
    model, x = network(torch), torch.randn(2, 3, 8, 8)
    compiled, last = agrees(model, (x,)), model[-1]
    for _ in range(4):
        {
            "in place": lambda: last.weight[1, 2].add_(1),
            "through data": lambda: last.weight.data.mul_(2),
            "one through data": lambda: last.weight.data[1, 2].add_(1),
            "new data": lambda: setattr(last.weight, "data", torch.randn(5, 8)),
            "new parameter": lambda: setattr(last, "weight", torch.nn.Parameter(torch.randn(5, 8))),
            "state dict": lambda: model.load_state_dict(network(torch).state_dict()),
        }[change]()
        torch.testing.assert_close(compiled(x), model(x))
    assert len(engines) == (5 if change == "new parameter" else 3)


@pytest.mark.parametrize("sharing", ["numpy", "processes", "checkpoint"])
def test_a_weight_in_other_memory_gets_its_own_answer(torch, agrees, tmp_path, sharing):
    model, x = network(torch), torch.randn(2, 3, 8, 8)
    if sharing == "checkpoint":
        torch.save(model.state_dict(), tmp_path / "weights")
        model.load_state_dict(torch.load(tmp_path / "weights", mmap=True), assign=True)
    compiled = agrees(model, (x,))
    if sharing == "processes":
        model.share_memory()
    elements = model[-1].weight.detach().numpy() if sharing == "numpy" else model[-1].weight.data
    for _ in range(3):
        torch.testing.assert_close(compiled(x), model(x))
        elements[1, 2] += 1


def test_a_negated_view_is_read_as_negated(torch):
    from text_models import model_of

    x = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    engine = willowrt.compile(model_of("g (float[2] x) => (float[2] y) { y = Identity(x) }"))
    assert engine.run({"x": x})["y"].tolist() == [-2, -4]


def test_instances_share_a_graph_and_take_their_engines_along(torch, engines):
    first, x = network(torch), torch.randn(2, 3, 8, 8)
    second = copy.deepcopy(first)
    second[0].bias += 1
    apply = torch.compile(lambda model, x: model(x), backend="willow")
    for model in (first, second, first, second):
        torch.testing.assert_close(apply(model, x), model(x))
    del model, second
    gc.collect()
    assert [engine() is None for engine in engines] == [False, True]


def test_mutations_views_and_layouts_are_kept(torch, engines):
    def function(x, state):
        state.add_(x)
        doubled = x * 2
        return doubled, doubled[0], x.transpose(0, 1)

    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    compiled, state = torch.compile(function, backend="willow"), torch.zeros(2, 3, 4, 5)
    for _ in range(3):
        doubled, part, view = compiled(x, state)
    torch.testing.assert_close((state, doubled), (3 * x, 2 * x))
    assert (doubled.stride(), part.data_ptr(), view.data_ptr(), len(engines)) == (
        x.stride(),
        doubled.data_ptr(),
        x.data_ptr(),
        1,
    )


def test_gradients_are_left_to_pytorch(torch, engines, caplog):
    model, x = network(torch), torch.randn(2, 3, 8, 8)
    with torch.enable_grad(), caplog.at_level(logging.WARNING):
        gradients = [
            torch.autograd.grad(way(x).sum(), model[0].weight)
            for way in (model, torch.compile(model, backend="willow"))
        ]
    torch.testing.assert_close(*gradients)
    assert "Gradients are needed" in caplog.text
    assert engines == []


@pytest.mark.parametrize("index", [-1, 10])
def test_a_bad_index_raises_what_pytorch_does(torch, agrees, index):
    compiled = agrees(torch.nn.Embedding(10, 3), (torch.tensor([9]),))
    with pytest.raises(IndexError):
        compiled(torch.tensor([index]))


def test_uses_the_engine_cache(torch, agrees, engines, tmp_path):
    model = network(torch)
    for status in ("miss", "hit"):
        torch.compiler.reset()
        agrees(model, (torch.randn(2, 3, 8, 8),), options={"cache_dir": tmp_path})
        assert engines[-1]().report()["cache"] == status


def test_large_weights_go_beside_the_model(torch, agrees, monkeypatch):
    monkeypatch.setattr("willowrt.torch.stretch.MOST_INNER_BYTES", 0)
    agrees(network(torch), (torch.randn(2, 3, 8, 8),))


@pytest.mark.parametrize("name", ["resnet-50", "mobilenet-v2", "vit-base", "bert-base"])
def test_whole_models(torch, engines, caplog, name):
    from bench import torch_compile

    model, arguments = torch_compile.MODELS[name]()
    assert torch_compile.error_of(torch.compile(model, backend="willow")(*arguments), model(*arguments)) < 1e-4
    assert "PyTorch r" not in caplog.text
    (engine,) = engines
    assert ("Attention" in [step["kernel"] for step in engine().report()["steps"]]) == name.endswith("base")


def test_tensors_are_read_and_written_in_place(torch):
    from text_models import model_of

    for dtype, kind in ((torch.float32, "float"), (torch.bfloat16, "bfloat16")):
        engine = willowrt.compile(model_of(f"g ({kind}[3,2] x) => ({kind}[3,2] y) {{ y = Neg(x) }}"))
        x, y = torch.randn(2, 3).to(dtype).T, torch.empty(3, 2, dtype=dtype)
        engine.run({"x": x}, out={"y": y})
        assert torch.equal(y, -x)
