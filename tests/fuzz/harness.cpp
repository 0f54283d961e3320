#include "fuzz/harness.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>

#include "temporary_folder.hpp"
#include "willow/benchmark.hpp"
#include "willow/builder.hpp"
#include "willow/interruption.hpp"

namespace willow::fuzzing {
namespace {

using Clock = std::chrono::steady_clock;

/// A valid input may ask for any amount of work and memory. Past these it is stopped, as a user could stop it.
constexpr std::chrono::milliseconds kPatience(150);
constexpr size_t kLargestBlock = 64 << 20;

Clock::time_point deadline;

}  // namespace

CompileOptions modestOptions() { return {.threads = 1, .memoryLimit = 1 << 20}; }

void runBriefly(const Engine& engine) {
  engine.run(completeFeed(engine, {}), {.deadline = deadline});
  engine.report();
}

std::filesystem::path fileOf(std::string_view content, std::string_view extension) {
  static const test::TemporaryFolder folder;
  std::filesystem::path path = folder.path / fmt::format("input{}", extension);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

const std::string& smallModel() {
  static const std::string model = [] {
    const auto builder = Builder::create();
    auto ops = builder->aiOnnxOpset11();
    const std::vector<float> halves(108, 0.5F);
    const auto weights = [&](const Shape& shape) {
      return builder->addInitializedInputTensor({halves.data(), {DataType::FLOAT, shape}});
    };
    const TensorId x = builder->addInputTensor({DataType::FLOAT, Shape{1, 3, 6, 6}});
    const TensorId pooled = ops.globalaveragepool({ops.relu({ops.conv({x, weights({4, 3, 3, 3})})})});
    builder->addOutputTensor(ops.softmax({ops.matmul({ops.flatten({pooled}), weights({4, 5})})}));
    return builder->getModelProto();
  }();
  return model;
}

}  // namespace willow::fuzzing

// ASan's own would end the process, where the C++ library throws.
void* operator new(size_t bytes) {
  void* block = bytes <= willow::fuzzing::kLargestBlock ? std::malloc(bytes) : nullptr;
  return block ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  // libFuzzer puts the C++ library before the runtime, which is harmless with the operators above.
  return "allocator_may_return_null=1:max_allocation_size_mb=64:alloc_dealloc_mismatch=0:malloc_context_size=2:"
         "quarantine_size_mb=32:handle_abort=1:verify_asan_link_order=0";
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace willow::fuzzing;
  deadline = Clock::now() + kPatience;
  const willow::InterruptionCheck check([] {
    if (Clock::now() > deadline) throw willow::Cancelled("it takes too long");
  });
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    fuzz(input);
  } catch (const willow::Error& error) {
    // Messages quote the input, into which libFuzzer soon copies these words.
    const auto hasWords = [](std::string_view text) { return text.find("internal error") != std::string_view::npos; };
    if (hasWords(error.what()) && !hasWords(input)) throw;
  }
  return 0;
}
