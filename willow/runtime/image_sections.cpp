// Images as sections. The first lists, for each image, how many sections it has and then their numbers.
#include "willow/runtime/image.hpp"
#include "willow/support/fail.hpp"

namespace willow::runtime {

Pieces joinImages(const std::vector<Image>& images) {
  std::vector<SharedBytes> sections(1);
  std::vector<int64_t> index;
  std::map<std::pair<const char*, size_t>, int64_t> numbers;
  const auto add = [&](const SharedBytes& section) {
    const auto [entry, isNew] = numbers.emplace(std::pair(section.bytes.data(), section.bytes.size()), sections.size());
    if (isNew) sections.push_back(section);
    index.push_back(entry->second);
  };
  for (const Image& image : images) {
    index.push_back(1 + std::ssize(image.weights));
    add(image.program);
    for (const SharedBytes& weight : image.weights) add(weight);
  }
  sections[0] = bytesOf(index);
  return joinSections(sections);
}

std::vector<Image> splitImages(const SharedBytes& joined) {
  const std::vector<SharedBytes> sections = splitSections(joined);
  const auto section = [&](uint64_t number) {
    if (number >= sections.size()) fail("the index of images is malformed");
    return sections[number];
  };
  std::vector<Image> images;
  for (std::span<const int64_t> index = numbersIn(section(0).bytes); !index.empty();
       index = index.subspan(1 + index[0])) {
    if (index[0] < 1 || index[0] >= std::ssize(index)) fail("the index of images is malformed");
    Image& image = images.emplace_back(Image{section(index[1])});
    for (const int64_t number : index.subspan(2, index[0] - 1)) image.weights.push_back(section(number));
  }
  return images;
}

}  // namespace willow::runtime
