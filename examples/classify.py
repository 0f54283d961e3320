"""Names what a picture shows: classify.py MODEL PICTURE LABELS"""

import sys

import willowrt as willow

model, picture, labels = sys.argv[1:]
engine = willow.compile(model, picture_inputs=["input"])
(scores,) = engine.run({"input": picture}).values()
for label, probability, _ in willow.top_classes(scores, willow.read_labels(labels))[0]:
    print(label, f"{probability:.1%}")
