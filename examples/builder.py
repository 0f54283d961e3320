"""Authors a small network, and runs it."""

import numpy as np

import willowrt as willow

generator = np.random.default_rng(0)
builder = willow.Builder(opsets={"ai.onnx": 17})
x = builder.addInputTensor("FLOAT", [1, 3, 32, 32], "x")
filters = builder.addInitializedInputTensor(generator.standard_normal((8, 3, 3, 3), np.float32), "filters")
features = builder.aiOnnx.relu([builder.aiOnnx.conv([x, filters], pads=[1, 1, 1, 1])])
pooled = builder.aiOnnx.globalaveragepool([features])
builder.addOutputTensor(pooled)

engine = willow.compile(builder.getModelProto())
outputs = engine.run({x: generator.standard_normal((1, 3, 32, 32), np.float32)})
print(outputs[pooled].shape)
