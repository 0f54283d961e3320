"""Writes a line of C++ for each version of each op that ONNX defines for inference, in order of op and version."""

import sys
from pathlib import Path

import onnx.defs

#: ONNX's C++ names for those domains.
DOMAINS = {"": "Onnx", "ai.onnx.ml": "OnnxML", "ai.onnx.preview": "OnnxPreview"}


def main() -> None:
    schemas = sorted((s.domain, s.name, s.since_version) for s in onnx.defs.get_all_schemas_with_history())
    lines = [
        f'WILLOW_SCHEMA("{domain}", {DOMAINS[domain]}, {name}, {version})\n'
        for domain, name, version in schemas
        if domain in DOMAINS
    ]
    Path(sys.argv[1]).write_text("".join(lines))


if __name__ == "__main__":
    main()
