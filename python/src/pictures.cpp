// Pictures and labels for Python. willowrt/pictures.py is their documented face.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "willow/labels.hpp"
#include "willow/picture.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace willow::python {
namespace {

void bindDeclarations(nb::module_& module) {
  nb::enum_<PixelFormat>(module, "PixelFormat")
      .value("rgb", PixelFormat::Rgb)
      .value("bgr", PixelFormat::Bgr)
      .value("nv12", PixelFormat::Nv12)
      .value("i420", PixelFormat::I420);
  nb::enum_<Fit>(module, "Fit")
      .value("stretch", Fit::Stretch)
      .value("crop", Fit::Crop)
      .value("letterbox", Fit::Letterbox);
  nb::enum_<PictureLayout>(module, "PictureLayout")
      .value("auto", PictureLayout::Auto)
      .value("nchw", PictureLayout::Nchw)
      .value("nhwc", PictureLayout::Nhwc);

  using Numbers = std::vector<double>;
  nb::class_<PictureCoding>(module, "PictureCoding")
      .def(nb::init<PictureLayout, bool, std::optional<std::array<double, 2>>, Numbers, Numbers>(), "layout"_a, "bgr"_a,
           "range"_a.none(), "mean"_a, "deviation"_a);
  nb::class_<PictureInput>(module, "PictureInput")
      .def(nb::init<PictureCoding, PixelFormat, Fit, int64_t, int64_t, uint8_t>())
      .def_ro("pixels", &PictureInput::pixels);
}

nb::object pixelsOf(nb::handle bytes, PixelFormat format, int64_t width, int64_t height,
                    std::optional<int64_t> stride) {
  const auto memory = std::make_shared<const Tensor>(toTensor(bytes, "argument", "memory"));
  const Tensor picture = pictureOf(memory->values<const uint8_t>(), format, width, height, stride);
  const bool isBorrowed = picture.data() == memory->data();
  return toArray(isBorrowed ? Tensor::borrow(picture.type(), picture.shape(), picture.data(), memory) : picture);
}

}  // namespace

void bindPictures(nb::module_& module) {
  bindDeclarations(module);
  module.def("read_picture", [](const std::filesystem::path& path, int threads) {
    return toArray(withoutGil([&] { return readPicture(path, threads); }));
  });
  module.def("decode_picture", [](const nb::bytes& bytes, int threads) {
    const std::string_view content(bytes.c_str(), bytes.size());
    return toArray(withoutGil([&] { return decodePicture(content, threads); }));
  });
  module.def("write_picture", [](const std::filesystem::path& path, nb::handle array, int quality) {
    const Tensor picture = toTensor(array, "argument", "picture");
    withoutGil([&] { writePicture(path, picture, quality); });
  });
  module.def("picture_of", pixelsOf, "memory"_a, "format"_a, "width"_a, "height"_a, "stride"_a.none());

  module.def("read_labels", [](const std::filesystem::path& path) {
    nb::list labels;
    for (const std::string& label : readLabels(path)) labels.append(toText(label));
    return labels;
  });
  nb::class_<RankedClass>(module, "RankedClass")
      .def_ro("index", &RankedClass::index)
      .def_ro("probability", &RankedClass::probability);
  module.def("top_classes", [](nb::handle scores, size_t labels, int count) {
    return topClasses(toTensor(scores, "argument", "scores"), std::vector<std::string>(labels), count);
  });
}

}  // namespace willow::python
