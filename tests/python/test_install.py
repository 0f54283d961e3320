"""An installed Willow serves a program outside the tree."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import small_models

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
find_package(willow 0.1 REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE willow::willow)
"""

PROGRAM = """
#include <iostream>

int main(int, char** arguments) {
  const auto engine = willow::Engine::compile(arguments[1]);
  const auto outputs = engine.run({{"indices", willow::Tensor::of<int64_t>({3}, {1, 0, 1})}});
  for (const float value : outputs.at("values").values<float>()) std::cout << value << ' ';
  try {
    engine.run({});
  } catch (const willow::Error&) {
    std::cout << "caught";
  }
}
"""

TOOLS = Path(sys.executable).parent


def call(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(project, prefix, *settings):
    tools = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    call(TOOLS / "cmake", "-S", project, "-B", project / "build", *tools, *settings)
    call(TOOLS / "cmake", "--build", project / "build")


@pytest.fixture(scope="module")
def prefix(build_folder, tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("install")
    call(TOOLS / "cmake", "--install", build_folder, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_command_runs(prefix):
    assert "agrees within" in call(prefix / "bin" / "willow", "quickstart")


def test_a_program_builds_with_every_header_and_runs(prefix, tmp_path):
    headers = sorted(path.relative_to(prefix / "include") for path in (prefix / "include").rglob("*.hpp"))
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "user.cpp").write_text("".join(f"#include <{header}>\n" for header in headers) + PROGRAM)
    onnx.save(small_models.lookup(), tmp_path / "lookup.onnx")

    # Only willow::testing needs Boost.
    build(tmp_path, prefix, "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON")
    assert call(tmp_path / "build" / "user", tmp_path / "lookup.onnx") == "20 10 20 caught"


def test_a_boost_test_suite_runs_on_the_simulator(prefix, tmp_path):
    project = shutil.copytree(Path(__file__).parents[1] / "installed", tmp_path / "suite")
    build(project, prefix)
    printed = call(project / "build" / "suite", "--report_level=short", "--report_sink=stdout", cwd=tmp_path)
    assert "2 test cases out of 2 passed" in printed
