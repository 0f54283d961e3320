// Consecutive steps whose rows depend only on nearby rows, and how they become one step that runs in bands.
#pragma once

#include "willow/runtime/program.hpp"

namespace willow::cpu {

/// Which rows of a picture a band needs: `scale` times its own, and some before and after. Rows are axis 2.
struct Reach {
  int64_t scale = 1;
  int64_t before = 0;
  int64_t after = 0;
};

/// Grows from its last step towards its first. Only that last step's output is read outside it.
class BandGroup {
 public:
  /// `touches` counts the operands, of all steps, in each buffer of the arena.
  BandGroup(const runtime::Program& program, const std::vector<int>& touches, int last)
      : program_(program), touches_(touches), last_(last) {}

  /// Adds the step before those that it has, or first the last step. False if that cannot join.
  bool grow();

  int first() const { return last_ + 1 - static_cast<int>(reaches_.size()); }
  /// Of one of its steps' outputs.
  const Reach& reachOf(int step) const { return reaches_[last_ - step]; }

  /// `heights` is the attribute of that name. The body has no memory plan yet.
  runtime::Step fused(ir::Symbols& symbols, ir::Dims heights) const;

 private:
  class Writer;

  const runtime::Program& program_;
  const std::vector<int>& touches_;
  int last_;
  /// From the last step backwards.
  std::vector<Reach> reaches_;
};

}  // namespace willow::cpu
