#include "willow/targets/cpu/band_group.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "willow/plan/unfused.hpp"
#include "willow/runtime/bands.hpp"
#include "willow/targets/cpu/ops.hpp"
#include "willow/targets/cpu/strides.hpp"

namespace willow::cpu {
namespace {

using ir::Dim;
using ir::Dims;
using runtime::Step;
using Space = Operand::Space;

constexpr int kRows = 2;

/// Along the rows. Output row i reads `span` rows from i·stride − before on.
struct RowWindow {
  int64_t stride = 1, before = 0, span = 1;
};

bool hasWindow(const Step& step) { return step.kernel == op::Conv.name || step.kernel == ir::op::MaxPool.name; }

/// That of the first operand, if the step can run in bands. A row's result must not depend on the band that it is in,
/// as it would with Winograd's tiles.
std::optional<RowWindow> rowWindowOf(const Step& step) {
  const int rank = step.outputs.empty() ? 0 : step.outputs[0].type.rank();
  if (rank < 3 || rank > 4 || step.outputs[0].type.element != DataType::FLOAT) return std::nullopt;
  if (step.kernel == op::Map.name || step.kernel == op::Copy.name) return RowWindow();
  if (!hasWindow(step)) return std::nullopt;
  const ir::Attributes& given = step.attributes;
  const bool isConv = step.kernel == op::Conv.name;
  if (isConv && (given[key::algorithm] == ConvAlgorithm::Winograd || given[key::padMode] != ir::PadMode::Constant ||
                 given[key::repeats][0] != 1))
    return std::nullopt;
  const auto taps = isConv ? given[key::filter][kRows].constant() : given[key::window][0];
  const auto before = given[key::before][0].constant(), after = given[key::after][0].constant();
  if (!taps || !before || !after) return std::nullopt;
  const RowWindow window{given[key::strides][0], *before, (*taps - 1) * given[key::dilations][0] + 1};
  // Every band must find some of the input.
  return std::max(*before, *after) < window.span && (isConv || window.stride <= window.span - *after)
             ? std::optional(window)
             : std::nullopt;
}

/// Packed weights and biases are read whole.
bool isPicture(const Step& step, size_t input) {
  return step.kernel != op::Conv.name || input == 0 || input >= kMainOperands;
}

RowWindow windowOn(const Step& step, size_t input) { return input == 0 ? *rowWindowOf(step) : RowWindow(); }

Reach through(const Reach& output, const RowWindow& window) {
  return {output.scale * window.stride, output.before * window.stride + window.before,
          (output.after - 1) * window.stride + window.span - window.before};
}

AxisOrder channelsLast(int rank) { return rank == 4 ? AxisOrder{0, 2, 3, 1} : AxisOrder{0, 2, 1}; }

bool isIn(const Operand& operand, const Operand& other) {
  return operand.space == other.space && operand.buffer == other.buffer;
}

}  // namespace

bool BandGroup::grow() {
  const int index = first() - 1;
  if (index < 0 || !rowWindowOf(program_.steps[index])) return false;
  const Step& step = program_.steps[index];
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!isPicture(step, i) && step.inputs[i].space != Space::Weight) return false;
  }
  if (reaches_.empty()) return reaches_.emplace_back(), true;

  const Operand& written = step.outputs[0];
  const Operand dense{Space::Arena, written.buffer, written.type,
                      denseStrides(written.type.shape, channelsLast(written.type.rank()))};
  if (!sameView(written, dense)) return false;
  std::optional<Reach> all;
  int readers = 0;
  size_t pictures = 1;
  for (int later = index; later <= last_; ++later) {
    const Step& reader = program_.steps[later];
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      pictures += isPicture(reader, i) ? 1 : 0;
      if (later == index || !isIn(reader.inputs[i], written)) continue;
      const Reach one = through(reachOf(later), windowOn(reader, i));
      if (reader.inputs[i].type != written.type || !sameView(reader.inputs[i], written) ||
          (all && all->scale != one.scale))
        return false;
      all = all ? Reach{one.scale, std::max(all->before, one.before), std::max(all->after, one.after)} : one;
      ++readers;
    }
  }
  if (!all || touches_[written.buffer] != readers + 1 || pictures > runtime::kMaxOperands) return false;
  reaches_.push_back(*all);
  return true;
}

class BandGroup::Writer {
 public:
  Writer(const BandGroup& group, ir::Symbols& symbols) : group_(group), fused_{std::string(runtime::kBandsKernel)} {
    const ir::Type& type = group.program_.steps[group.last_].outputs[0].type;
    const auto number = static_cast<int>(symbols.all().size());
    const auto add = [&](int index, int64_t example) {
      return symbols.add({ir::Symbol::Source::Band, number, index, example});
    };
    images_ = add(0, type.dim(0).example());
    first_ = add(1, 0);
    height_ = add(2, type.dim(kRows).example());
    fused_.attributes = {runtime::bands::symbols({number, number + 1, number + 2})};
  }

  Step finish(Dims heights) && {
    for (int index = group_.first(); index <= group_.last_; ++index) add(index);
    fused_.attributes =
        fused_.attributes.with({runtime::bands::advances(advances_), runtime::bands::overhangs(overhangs_),
                                runtime::bands::heights(std::move(heights))});
    fused_.bodies.push_back(std::move(body_));
    return std::move(fused_);
  }

 private:
  struct Rows {
    Dim begin, end;
  };

  /// A picture that a band holds some rows of.
  struct Held {
    Operand operand;
    Dim firstRow;
  };

  Rows within(const Rows& rows, const Dim& size) {
    overhangs_.insert(overhangs_.end(), {-rows.begin, rows.end - size});
    return {maxOf(rows.begin, 0), minOf(rows.end, size)};
  }

  /// Those rows of a view that starts at the row `origin`.
  Operand rowsOf(Operand view, const Dim& origin, const Rows& rows) const {
    view.type.shape[0] = images_;
    view.type.shape[kRows] = rows.end - rows.begin;
    view.offset = (rows.begin - origin) * view.strides[kRows];
    return view;
  }

  /// Makes an operand one of the fused step's.
  Operand passed(const Operand& outer, Space space, int64_t scale, const Rows& rows) {
    std::vector<Operand>& list = space == Space::Input ? fused_.inputs : fused_.outputs;
    list.push_back(outer);
    advances_.push_back(outer.strides[kRows] * scale);
    return rowsOf({space, static_cast<int>(list.size()) - 1, outer.type, outer.strides}, first_ * scale, rows);
  }

  Operand read(const Operand& outer, int64_t scale, const Rows& rows) {
    const auto held = outer.space == Space::Arena ? held_.find(outer.buffer) : held_.end();
    return held == held_.end() ? passed(outer, Space::Input, scale, rows)
                               : rowsOf(held->second.operand, held->second.firstRow, rows);
  }

  Operand hold(const Operand& outer, const Rows& rows) {
    Operand own = rowsOf(outer, rows.begin, rows);
    own.buffer = static_cast<int>(body_.arenaBufferBytes.size());
    own.strides = denseStrides(own.type.shape, channelsLast(own.type.rank()));
    body_.arenaBufferBytes.push_back(plan::bytesOf(own.type));
    held_[outer.buffer] = {own, rows.begin};
    return own;
  }

  void add(int index) {
    const Step& whole = group_.program_.steps[index];
    const auto [scale, before, after] = group_.reachOf(index);
    const Rows rows =
        within({first_ * scale - before, (first_ + height_) * scale + after}, whole.outputs[0].type.dim(kRows));
    Step step{whole.kernel, whole.attributes, whole.inputs, {}, {}, whole.origin};
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      Operand& input = step.inputs[i];
      if (!isPicture(whole, i)) {
        body_.weights.push_back(
            group_.program_.weights[std::exchange(input.buffer, static_cast<int>(body_.weights.size()))]);
      } else if (i > 0 || !hasWindow(whole)) {
        input = read(input, scale, rows);
      } else {
        const RowWindow window = windowOn(whole, 0);
        const Rows padded{rows.begin * window.stride - window.before,
                          (rows.end - 1) * window.stride - window.before + window.span};
        const Rows inside = within(padded, input.type.dim(kRows));
        input = read(input, scale * window.stride, inside);
        for (const auto& [side, amount] :
             {std::pair(key::before, inside.begin - padded.begin), {key::after, padded.end - inside.end}}) {
          Dims amounts = whole.attributes[side];
          amounts[0] = amount;
          step.attributes.set(side(amounts));
        }
      }
    }
    step.outputs = {index == group_.last_ ? passed(whole.outputs[0], Space::Output, 1, rows)
                                          : hold(whole.outputs[0], rows)};
    fused_.origin.merge(whole.origin);
    body_.steps.push_back(std::move(step));
  }

  const BandGroup& group_;
  Dim images_, first_, height_;
  Step fused_;
  runtime::Program body_;
  Dims advances_, overhangs_;
  /// By their buffers in the whole program.
  std::map<int, Held> held_;
};

Step BandGroup::fused(ir::Symbols& symbols, Dims heights) const {
  return Writer(*this, symbols).finish(std::move(heights));
}

}  // namespace willow::cpu
