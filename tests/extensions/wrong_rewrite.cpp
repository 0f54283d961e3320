// A library with a deliberate fault, for `willow compare` to find.
#include "willow/model.hpp"

void willowExtend(willow::Extensions& extensions) {
  extensions.rewrites.emplace_back([](willow::Model& model) {
    for (const willow::ModelNode& node : model.nodes()) {
      if (node.op == "Tanh") model.replace(node, {{"Sigmoid", node.inputs, node.outputs}});
    }
  });
}
