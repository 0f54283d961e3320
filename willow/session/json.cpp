#include "willow/session/json.hpp"

#include <nlohmann/json.hpp>

#include "willow/support/fail.hpp"

namespace willow {

using Json = nlohmann::json;

void to_json(Json& json, const TensorSpec& spec) {
  Json keys = Json::array();
  for (const MapKey& key : spec.keys) std::visit([&](const auto& held) { keys.push_back(held); }, key);
  json = Json::array({spec.name, spec.type, spec.shape ? Json(*spec.shape) : Json(), keys, spec.form, spec.isOptional,
                      spec.keyType, spec.sizeNames});
}

void from_json(const Json& json, TensorSpec& spec) {
  std::vector<MapKey> keys;
  for (const Json& key : json.at(3))
    keys.push_back(key.is_string() ? MapKey(key.get<std::string>()) : key.get<int64_t>());
  spec = {json.at(0), json.at(1), json.at(2).is_null() ? std::nullopt : std::optional(json.at(2).get<Shape>()),
          keys,       json.at(4), json.at(5),
          json.at(6), json.at(7)};
}

NLOHMANN_JSON_SERIALIZE_ENUM(Sharding, {{Sharding::Auto, "auto"}, {Sharding::Manual, "manual"}, {Sharding::Off, "off"}})
NLOHMANN_JSON_SERIALIZE_ENUM(PictureLayout, {{PictureLayout::Auto, "auto"},
                                             {PictureLayout::Nchw, "nchw"},
                                             {PictureLayout::Nhwc, "nhwc"}})
NLOHMANN_JSON_SERIALIZE_ENUM(PixelFormat, {{PixelFormat::Rgb, "rgb"},
                                           {PixelFormat::Bgr, "bgr"},
                                           {PixelFormat::Nv12, "nv12"},
                                           {PixelFormat::I420, "i420"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Fit, {{Fit::Stretch, "stretch"}, {Fit::Crop, "crop"}, {Fit::Letterbox, "letterbox"}})

void to_json(Json& json, const PictureCoding& coding) {
  json = {{"layout", coding.layout}, {"bgr", coding.bgr}, {"mean", coding.mean}, {"deviation", coding.deviation}};
  if (coding.range) json["range"] = *coding.range;
}

void from_json(const Json& json, PictureCoding& coding) {
  coding = {json.at("layout"), json.at("bgr"), std::nullopt, json.at("mean"), json.at("deviation")};
  if (json.contains("range")) coding.range = json.at("range").get<std::array<double, 2>>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PictureInput, coding, pixels, fit, width, height, fill)

namespace importer {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface, inputs, optionalInputs, outputs, weights, ops, parameters, about,
                                   metadata, externalFiles, namedSizes)
}

namespace session {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Section, kind, name, bytes, checksum)

namespace {

/// Calls `visit(key, field)` for each option that an export keeps.
template <class Options, class Visit>
void forEachKeptOption(Options& options, const Visit& visit) {
  visit("device", options.device);
  visit("precision", options.precision);
  visit("shapes", options.shapes);
  visit("outputs", options.outputs);
  visit("fix_shapes", options.fixShapes);
  visit("constant_weights", options.constantWeights);
  visit("disabled_passes", options.disabledPasses);
  visit("sharding", options.tile.sharding);
  visit("pipelining", options.tile.pipelining);
  visit("replicas", options.tile.replicas);
  visit("stream_weights", options.tile.streamWeights);
  visit("picture_inputs", options.pictureInputs);
  visit("picture_outputs", options.pictureOutputs);
}

Json keptOptions(const CompileOptions& options) {
  Json json;
  forEachKeptOption(options, [&](const char* key, const auto& value) { json[key] = value; });
  return json;
}

}  // namespace

std::string encodeInterface(const importer::Interface& interface) {
  std::string bytes;
  Json::to_cbor(interface, bytes);
  return bytes;
}

importer::Interface decodeInterface(std::string_view bytes) { return Json::from_cbor(bytes); }

std::string encodePictures(const CompileOptions& options) {
  std::string bytes;
  Json::to_cbor(Json::array({options.pictureInputs, options.pictureOutputs}), bytes);
  return bytes;
}

std::string encodeManifest(const Manifest& manifest) {
  const Json json{{"options", keptOptions(manifest.options)}, {"sections", manifest.sections}};
  try {
    return json.dump();
  } catch (const Json::exception& error) {
    fail("a name in the options or of an external file cannot be exported: {}", error.what());
  }
}

Manifest decodeManifest(std::string_view text, CompileOptions others) {
  try {
    // The library would copy deep lists by recursion, and cast any real number to an integer field's type.
    constexpr int kMostDepth = 16;
    std::string key;
    const Json json = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& item) {
      if (depth > kMostDepth) fail("its manifest is malformed: it is nested more than {} deep", kMostDepth);
      if (event == Json::parse_event_t::key) key = item;
      if (item.is_number_float() && key != "range" && key != "mean" && key != "deviation")
        fail("its manifest is malformed: '{}' takes whole numbers", key);
      return true;
    });
    Manifest manifest{std::move(others), json.at("sections")};
    // An option that the file lacks has its default, and not the caller's value.
    const Json defaults = keptOptions({});
    forEachKeptOption(manifest.options, [&](const char* key, auto& value) {
      value = json.at("options").value(key, defaults[key]).get<std::decay_t<decltype(value)>>();
    });
    return manifest;
  } catch (const Json::exception& error) {
    fail("its manifest is malformed: {}", error.what());
  }
}

}  // namespace session
}  // namespace willow
