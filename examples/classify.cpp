// Names what a picture shows: classify MODEL PICTURE LABELS
#include <iostream>
#include <willow/engine.hpp>
#include <willow/labels.hpp>

int main(int count, char** arguments) try {
  if (count != 4) throw willow::Error("usage: classify MODEL PICTURE LABELS");
  const std::string input = willow::summarizeModel(arguments[1]).inputs.at(0).name;
  const auto engine = willow::Engine::compile(arguments[1], {.pictureInputs = {{input, {}}}});

  const willow::NamedTensors outputs = engine.run({{input, willow::readPicture(arguments[2])}});
  const auto ranking = willow::topClasses(outputs[0].tensor, willow::readLabels(arguments[3]));
  for (const willow::RankedClass& found : ranking.at(0)) std::cout << found.label << ' ' << found.probability << '\n';
} catch (const willow::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
