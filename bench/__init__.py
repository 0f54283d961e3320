"""Times Willow against ONNX Runtime and OpenVINO. `./dev bench --help` says how."""
