"""A profile as a table, as a trace, and as a page in headless Chromium."""

import html
import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image
from text_models import model_of, normal

import willowrt as willow

HOSTILE = "</script><script>document.title='taken'</script><img src=x onerror=alert(1)><!-- & \"é\" {{profile}}"
#: The page's colour for the kernel that takes the most time, and for a tile's compute.
BLUE = (0x2F, 0x6F, 0xB0)


@pytest.fixture(scope="module", params=["cpu", "ipu2"])
def profile(request):
    graph = "g (float[64,96] x) => (float[] y) { [dense] a = MatMul(x, w)  [soft] b = Softmax(a)  y = MatMul(b, w) }"
    model = model_of(graph, w=(96, 96))
    model.graph.node[2].name = HOSTILE
    return willow.compile(model, request.param).profile({"x": normal(64, 96)}, runs=3)


def test_the_table_has_the_slowest_first(profile):
    rows = willow.profile_table(profile).splitlines()[3:]
    assert [float(row.split()[0]) for row in rows] == pytest.approx(
        sorted((1e3 * step["seconds"] for step in profile["steps"]), reverse=True), abs=1e-4
    )
    assert any(row.endswith(" soft") for row in rows)
    assert willow.profile_table(profile, 1).endswith(f" {len(rows) - 1} more\n")


def test_the_trace_lays_the_steps_end_to_end(profile):
    events = [event for event in json.loads(willow.profile_trace(profile))["traceEvents"] if event["ph"] == "X"]
    assert HOSTILE in [event["name"] for event in events]
    for track in {event["tid"] for event in events}:
        starts, lengths = ([event[field] for event in events if event["tid"] == track] for field in ("ts", "dur"))
        assert np.cumsum([0, *lengths[:-1]]) == pytest.approx(starts)
        assert sum(lengths) == pytest.approx(1e6 * sum(step["seconds"] for step in profile["steps"]))


def rendered(page, folder):
    """The document after its script has run, the console's messages, and a screenshot. No host name resolves."""
    (folder / "page.html").write_text(page)
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--no-proxy-server",
        *quiet,
        f"--user-data-dir={folder}/browser",
    ]
    wanted = ["--enable-logging=stderr", "--window-size=1200,900", f"--screenshot={folder}/page.png", "--dump-dom"]
    result = subprocess.run(
        [*browser, *wanted, (folder / "page.html").as_uri()], capture_output=True, text=True, check=True
    )
    return (
        result.stdout,
        re.findall(".*:CONSOLE.*", result.stderr),
        np.asarray(Image.open(folder / "page.png").convert("RGB")),
    )


@pytest.mark.full
def test_the_page_draws_and_names_stay_text(profile, tmp_path):
    document, messages, screenshot = rendered(willow.profile_page(profile), tmp_path)
    assert messages == []
    assert "Willow profile</title>" in document
    assert "<img" not in document
    assert HOSTILE in map(html.unescape, re.findall(r"<td[^>]*>([^<]*)</td>", document))
    shown, hidden = ("tiles", "plan") if "tiles" in profile["report"] else ("plan", "tiles")
    assert f'<section id="{shown}-section">' in document
    assert f'<section id="{hidden}-section" hidden' in document
    assert (screenshot == BLUE).all(2).sum() > 2000


def test_the_command_writes_both(command, models, tmp_path):
    files = ("--html", tmp_path / "page.html", "--trace", tmp_path / "trace.json")
    assert "Convolution28" in command("profile", models / "mnist" / "model.onnx", *files)
    assert all("Convolution28" in path.read_text() for path in files[1::2])
