#include "willow/kernels/onednn.hpp"

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "willow/support/fail.hpp"
#include "willow/support/fork_safe_mutex.hpp"

namespace willow::kernels {
namespace {

using Memory = dnnl::memory;
using Description = dnnl::convolution_forward::primitive_desc;
using Layout = Memory::format_tag;

/// Runs `body` with OpenMP held to the calling thread, whose own setting is then restored.
template <class Body>
void serially(const Body& body) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  try {
    body();
  } catch (const dnnl::error& error) {
    omp_set_num_threads(threads);
    fail("oneDNN: {}", error.what());
  }
  omp_set_num_threads(threads);
}

/// oneDNN locks its cache of primitives while it makes one, and a child that was forked meanwhile would wait for ever.
template <class Primitive, class... Arguments>
Primitive created(const Arguments&... arguments) {
  static std::mutex& mutex = forkSafeMutex();
  const std::lock_guard lock(mutex);
  return Primitive(arguments...);
}

Memory::desc floats(const Memory::dims& shape, Layout layout) { return {shape, Memory::data_type::f32, layout}; }

}  // namespace

struct VolumeConv::Primitive {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  Memory::desc plainWeights, bias;
  Description description;
  dnnl::convolution_forward conv;
  int64_t inputOffset = 0, outputOffset = 0;

  Memory wrap(const Memory::desc& layout, const void* data) const { return {layout, engine, const_cast<void*>(data)}; }
};

VolumeConv::VolumeConv(const VolumeConvShape& shape, Range slices) : primitive_(std::make_unique<Primitive>()) {
  // oneDNN counts some of these in an int.
  constexpr int64_t kLongestAxis = 1 << 24;
  if (std::max(std::ranges::max(shape.input), std::ranges::max(shape.output)) > kLongestAxis)
    fail("an axis of a convolution over three has more than {} elements", kLongestAxis);
  Memory::dims input{1}, output{1}, strides, gaps, before, after;
  input.insert(input.end(), shape.input.begin(), shape.input.end());
  output.insert(output.end(), shape.output.begin(), shape.output.end());
  output[2] = slices.size();
  for (int axis = 0; axis < 3; ++axis) {
    // The part of the padded input that these outputs read.
    const int64_t first = (axis == 0 ? slices.begin * shape.strides[0] : 0) - shape.before[axis];
    const int64_t end = first + (output[2 + axis] - 1) * shape.strides[axis] +
                        (shape.weights[2 + axis] - 1) * shape.dilations[axis] + 1;
    if (axis == 0) {
      primitive_->inputOffset = std::max<int64_t>(first, 0) * input[1] * input[3] * input[4];
      input[2] = std::min(end, input[2]) - std::max<int64_t>(first, 0);
    }
    strides.push_back(shape.strides[axis]);
    gaps.push_back(shape.dilations[axis] - 1);
    before.push_back(std::max<int64_t>(-first, 0));
    after.push_back(std::max<int64_t>(end - shape.input[1 + axis], 0));
  }
  primitive_->outputOffset = slices.begin * output[1] * output[3] * output[4];

  Memory::dims weights(shape.weights.begin(), shape.weights.end());
  weights[0] /= shape.groups;
  weights.insert(weights.begin(), shape.groups);
  serially([&] {
    Primitive& p = *primitive_;
    p.plainWeights = floats(weights, Layout::goidhw);
    p.bias = floats({output[1]}, Layout::x);
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const auto describe = [&](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
      p.description = created<Description>(p.engine, arguments..., attributes);
#else
      p.description = created<Description>(dnnl::convolution_forward::desc(arguments...), attributes, p.engine);
#endif
    };
    describe(dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, floats(input, Layout::ndhwc),
             floats(weights, Layout::any), p.bias, floats(output, Layout::ndhwc), strides, gaps, before, after);
    p.conv = created<dnnl::convolution_forward>(p.description);
  });
}

VolumeConv::~VolumeConv() = default;
VolumeConv::VolumeConv(VolumeConv&&) noexcept = default;

int64_t VolumeConv::packedBytes() const {
  return static_cast<int64_t>(primitive_->description.weights_desc().get_size());
}

int64_t VolumeConv::scratchBytes() const {
  return static_cast<int64_t>(primitive_->description.scratchpad_desc().get_size());
}

bool VolumeConv::packsLike(const VolumeConv& other) const {
  return primitive_->description.weights_desc() == other.primitive_->description.weights_desc();
}

void VolumeConv::pack(const float* weights, void* packed) const {
  const Primitive& p = *primitive_;
  serially([&] {
    Memory from = p.wrap(p.plainWeights, weights), to = p.wrap(p.description.weights_desc(), packed);
    created<dnnl::reorder>(from, to).execute(dnnl::stream(p.engine), from, to);
  });
}

void VolumeConv::run(const float* input, const void* packed, const float* bias, float* output, void* scratch) const {
  const Primitive& p = *primitive_;
  serially([&] {
    p.conv.execute(dnnl::stream(p.engine), {{DNNL_ARG_SRC, p.wrap(p.description.src_desc(), input + p.inputOffset)},
                                            {DNNL_ARG_WEIGHTS, p.wrap(p.description.weights_desc(), packed)},
                                            {DNNL_ARG_BIAS, p.wrap(p.bias, bias)},
                                            {DNNL_ARG_DST, p.wrap(p.description.dst_desc(), output + p.outputOffset)},
                                            {DNNL_ARG_SCRATCHPAD, p.wrap(p.description.scratchpad_desc(), scratch)}});
  });
}

}  // namespace willow::kernels
