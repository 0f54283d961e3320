// Running a one-output model on each instruction set that the host has.
#pragma once

#include <boost/test/unit_test.hpp>

#include "willow/builder.hpp"
#include "willow/engine.hpp"

namespace willow::test {

/// Calls `check(result, report)` for each, having made sure that no op fell back to the reference evaluator.
template <class Check>
void onEachIsa(const Builder& builder, const TensorId& output, const NamedTensors& feed, const Check& check) {
  const std::string model = builder.getModelProto();
  for (const std::string& isa : instructionSets()) {
    BOOST_TEST_CONTEXT(isa << ", " << output) {
      const Engine engine = Engine::compileBytes(model, {.outputs = {output}, .instructionSet = isa});
      const std::string report = engine.report();
      BOOST_TEST(report.find(R"("reference_ops": [])") != std::string::npos);
      check(engine.run(feed).at(output), report);
    }
  }
}

}  // namespace willow::test
