"""Functions that each write one model's ONNX file. They import the dependency group "export" only when called."""
