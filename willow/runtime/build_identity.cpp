// Telling one build of Willow from another.
#include <link.h>

#include <algorithm>

#include "willow/runtime/engine_cache.hpp"

// The linker defines this at the start of the library or program that holds this file.
extern "C" __attribute__((visibility("hidden"))) const ElfW(Ehdr) __ehdr_start;  // NOLINT

namespace willow::runtime {

Hash buildIdentity() {
  // The notes hold the linker's build ID, which is a hash of the whole library.
  const auto* start = reinterpret_cast<const char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff), __ehdr_start.e_phnum);
  const ElfW(Addr) base = std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type)->p_vaddr;
  Hash identity;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_NOTE)
      identity = identity.then(std::string_view{start + (segment.p_vaddr - base), segment.p_filesz});
  }
  return identity;
}

}  // namespace willow::runtime
