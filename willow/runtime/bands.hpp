// Several steps as one, which takes a picture through all of them a band of rows at a time. What passes between them
// stays in one thread's scratch, and so in its cache.
#pragma once

#include "willow/runtime/binding.hpp"

namespace willow::runtime {

/// The step has one output, [images, channels, rows, …], and one body. That makes the rows that the symbols below
/// choose, and is given each operand from the first of those images, and as far on as those rows are.
inline constexpr std::string_view kBandsKernel = "Bands";

namespace bands {
/// The numbers of three symbols: how many images, the first row, and how many rows.
inline constexpr ir::Key<ir::Ints> symbols{"symbols"};
/// For the inputs and then the output: how many elements on each is for one row of the output.
inline constexpr ir::Key<ir::Dims> advances{"advances"};
/// Bands of one height in which none of these is positive differ only in where they lie.
inline constexpr ir::Key<ir::Dims> overhangs{"overhangs"};
/// The fewest rows that make up for those that neighbouring bands both compute, and the most that fit the cache.
inline constexpr ir::Key<ir::Dims> heights{"heights"};
}  // namespace bands

/// Absent where there would be too few bands for the threads, or no more than one. `body` must outlive the kernel.
std::optional<Kernel> bandKernel(const Step& step, const Binder& body, DimValues& values, int threads);
/// The symbols with which the body makes all images and rows at once.
std::vector<int64_t> symbolsOfWhole(const Step& step, DimValues& values);

}  // namespace willow::runtime
