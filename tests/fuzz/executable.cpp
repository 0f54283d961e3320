// Fuzzes the loader of exported executables. Checksums would stop nearly every input, so they are put right.
#include <nlohmann/json.hpp>
#include <sstream>

#include "fuzz/harness.hpp"
#include "willow/support/checksum.hpp"

namespace willow::fuzzing {
namespace {

using Json = nlohmann::json;

/// As docs/executables.md has the header.
constexpr size_t kManifestFieldsStart = 16, kHeaderBytes = 40;

template <class T>
std::string bytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// What this build calls its compiled sections.
const Json& ownTag() {
  static const Json tag = [] {
    const std::filesystem::path path = fileOf("", ".willow");
    Engine::compileBytes(smallModel(), modestOptions()).save(path);
    Json manifest;
    std::istringstream(std::string(readFile(path).bytes.substr(kHeaderBytes))) >> manifest;
    return manifest["sections"].back()["name"];
  }();
  return tag;
}

/// The last section takes what the others leave. Where the manifest does not parse, only its own checksum is set.
std::string sealed(std::string_view file) {
  std::string text(file.substr(kHeaderBytes));
  std::string_view sections;
  try {
    std::istringstream stream(text);
    Json manifest;
    stream >> manifest;
    std::string_view rest = file.substr(kHeaderBytes + stream.tellg());
    const std::string_view all = rest;
    for (Json& section : manifest.at("sections")) {
      if (!section.at("bytes").is_number_integer()) continue;
      const std::string_view content =
          &section == &manifest["sections"].back() ? rest : rest.substr(0, section.at("bytes"));
      section["bytes"] = content.size();
      section["checksum"] = checksum(content, 1).hex();
      if (section["kind"] == "compiled" && !section.value("name", "").starts_with('0')) section["name"] = ownTag();
      rest.remove_prefix(content.size());
    }
    text = manifest.dump();
    sections = all;
  } catch (const Json::exception&) {
    sections = "";
  }
  return std::string(file.substr(0, kManifestFieldsStart)) + bytesOf(text.size()) + bytesOf(checksum(text, 1)) +
         text.append(sections);
}

}  // namespace

/// It loads, and does not run: a compiled part is trusted like a program.
void fuzz(std::string_view input) {
  ownTag();
  const bool isSealed = input.size() > kHeaderBytes && input[kManifestFieldsStart + 1] != '\xff';
  const Engine engine = Engine::load(fileOf(isSealed ? sealed(input) : std::string(input), ".willow"), modestOptions());
  engine.outputs();
}

}  // namespace willow::fuzzing
