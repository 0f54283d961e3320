"""Repaints a picture with a fast-neural-style model: style_transfer.py MODEL PICTURE RESULT"""

import sys

import willowrt as willow

model, picture, result = sys.argv[1:]
engine = willow.compile(
    model, picture_inputs=["input1"], picture_outputs={"output1": willow.PictureOutput(range=(0, 255))}
)
willow.write_picture(result, engine.run({"input1": picture})["output1"])
