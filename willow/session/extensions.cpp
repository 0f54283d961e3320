// Loading a library of extensions.
#include <dlfcn.h>

#include "willow/extension.hpp"
#include "willow/support/checksum.hpp"
#include "willow/support/fail.hpp"

namespace willow {

void Extensions::load(const std::filesystem::path& library) {
  const InputFile file(library);
  const std::string identity = checksum(file, 0, file.size(), 1).hex();
  // A bare name would be looked for among the system's libraries.
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail("cannot load the extension: {}", dlerror());
  const auto extend = reinterpret_cast<decltype(&willowExtend)>(dlsym(handle, "willowExtend"));
  if (!extend) fail("{}: this library does not define willowExtend", library.string());

  Extensions added;
  extend(added);
  for (CustomOp& op : added.ops) ops.emplace_back(std::move(op)).version += identity;
  std::ranges::move(added.rewrites, std::back_inserter(rewrites));
}

}  // namespace willow
