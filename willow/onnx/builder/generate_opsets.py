"""Writes the Builder's typed op methods, for C++ and for Python, from ONNX's schemas.

Each opset's class inherits the one before it, and declares only the methods whose signatures are new.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx.defs import OpSchema

OPSETS = range(6, onnx.defs.onnx_opset_version() + 1)
NOTICE = "Generated from ONNX's schemas by generate_opsets.py."
KEYWORDS = {"and", "if", "not", "or", "xor"}
WRITTEN_BY_HAND = {"Constant"}
# PopART's signatures have no `auto_pad`, and Split's `num_outputs` follows from the number of outputs.
OMITTED_ATTRIBUTES = {"auto_pad", "num_outputs"}

# The C++ and Python types of each kind of attribute.
TYPES = {
    "INT": ("int64_t", "int"),
    "FLOAT": ("float", "float"),
    "STRING": ("std::string", "str"),
    "INTS": ("std::vector<int64_t>", "Sequence[int]"),
    "FLOATS": ("std::vector<float>", "Sequence[float]"),
    "STRINGS": ("std::vector<std::string>", "Sequence[str]"),
    "TENSOR": ("ConstVoidData", "ArrayLike"),
    "GRAPH": ("Builder", "Builder"),
    "TYPE_PROTO": ("TensorInfo", "TensorInfo"),
}
# The kinds that have an empty value of their own, and so need no `std::optional`.
CAN_BE_EMPTY = {"INTS", "FLOATS", "STRINGS", "TENSOR"}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    required: bool
    default: str | None  # A literal that both languages read.

    @staticmethod
    def of(attribute: OpSchema.Attribute) -> "Attribute":
        kind = str(attribute.type).removeprefix("AttrType.")
        if attribute.name == "to":  # Cast takes a type's name.
            kind = "STRING"
        value = attribute.default_value
        literals = {
            onnx.AttributeProto.INT: str(value.i),
            onnx.AttributeProto.FLOAT: str(np.float32(value.f)),
            onnx.AttributeProto.STRING: json.dumps(value.s.decode()),
        }
        return Attribute(attribute.name, kind, attribute.required, literals.get(value.type))

    @property
    def is_optional(self) -> bool:
        return not self.required and self.default is None and self.kind not in CAN_BE_EMPTY

    def cpp_parameter(self, with_default: bool) -> str:
        type_name = TYPES[self.kind][0]
        if self.is_optional:
            type_name = f"std::optional<{type_name}>"
        if self.kind not in ("INT", "FLOAT"):
            type_name = f"const {type_name}&"
        if self.required or not with_default:
            return f"{type_name} {self.name}"
        suffix = "f" if self.kind == "FLOAT" else ""
        return f"{type_name} {self.name} = {self.default + suffix if self.default else '{}'}"

    def cpp_value(self) -> str:
        if self.kind == "GRAPH":
            return f"&{self.name}"
        return f"valueOf({self.name})" if self.is_optional else self.name

    def python_parameter(self) -> str:
        declared = f"{self.name}: {TYPES[self.kind][1]}"
        if self.required:
            return declared
        return f"{declared} = {self.default}" if self.default else f"{declared} | None = None"


@dataclass(frozen=True)
class Method:
    op_type: str
    has_inputs: bool
    output_count: int | None  # None where the caller chooses.
    attributes: tuple[Attribute, ...]

    @staticmethod
    def of(schema: OpSchema) -> "Method":
        attributes = [Attribute.of(a) for a in schema.attributes.values() if a.name not in OMITTED_ATTRIBUTES]
        attributes.sort(key=lambda attribute: (not attribute.required, attribute.name))
        output_count = schema.max_output if schema.min_output == schema.max_output else None
        return Method(schema.name, schema.max_input > 0, output_count, tuple(attributes))

    @property
    def name(self) -> str:
        lower = self.op_type.lower()
        return f"logical_{lower}" if lower in KEYWORDS else lower

    def cpp_signature(self, owner: str | None) -> str:
        """The declaration, or with an `owner` the head of the definition."""
        parameters = ["const std::vector<TensorId>& args"] if self.has_inputs else []
        parameters += [] if self.output_count else ["int64_t num_outputs"]
        parameters += [attribute.cpp_parameter(with_default=not owner) for attribute in self.attributes]
        parameters += ["const std::string& name" + ("" if owner else " = {}")]
        result = "TensorId" if self.output_count == 1 else "std::vector<TensorId>"
        return f"{result} {owner + '::' if owner else ''}{self.name}({', '.join(parameters)}) const"

    def cpp_definition(self, owner: str) -> str:
        attributes = ", ".join(f'{{"{a.name}", {a.cpp_value()}}}' for a in self.attributes)
        inputs = "args" if self.has_inputs else "{}"
        call = f'addNode("{self.op_type}", {inputs}, {self.output_count or "num_outputs"}, {{{attributes}}}, name)'
        return f"{self.cpp_signature(owner)} {{\n  return {call}{'[0]' if self.output_count == 1 else ''};\n}}"

    def python_definition(self) -> str:
        parameters = ["self", "args: Sequence[str]"] if self.has_inputs else ["self"]
        parameters += [] if self.output_count else ["num_outputs: int"]
        parameters += [attribute.python_parameter() for attribute in self.attributes]
        parameters += ['debugContext: str = ""']
        attributes = ", ".join(f'"{a.name}": {a.name}' for a in self.attributes)
        inputs = "args" if self.has_inputs else "()"
        count = self.output_count or "num_outputs"
        call = f'self._add_node("{self.op_type}", {inputs}, {count}, {{{attributes}}}, debugContext)'
        result, index = ("str", "[0]") if self.output_count == 1 else ("list[str]", "")
        head = f"def {self.name}({', '.join(parameters)}) -> {result}:  # type: ignore[override, unused-ignore]"
        return f"    {head}\n        return {call}{index}\n"


def new_methods() -> dict[int, list[Method]]:
    """For each opset, the methods that differ from those of the opset before."""
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if not s.domain and s.name not in WRITTEN_BY_HAND]
    schemas.sort(key=lambda schema: (schema.name, schema.since_version))
    result = {}
    inherited: dict[str, Method] = {}
    for opset in OPSETS:
        current = {schema.name: Method.of(schema) for schema in schemas if schema.since_version <= opset}
        result[opset] = [method for name, method in current.items() if inherited.get(name) != method]
        inherited = current
    return result


def base_of(opset: int) -> str:
    return f"AiOnnxOpset{opset - 1}" if opset > OPSETS[0] else "AiOnnxOpset"


def cpp_header() -> list[str]:
    lines = [f"// {NOTICE}", "#pragma once\n", '#include "willow/opset.hpp"\n', "namespace willow {\n"]
    lines += [f"inline constexpr int kOldestOpset = {OPSETS[0]};", f"inline constexpr int kNewestOpset = {OPSETS[-1]};"]
    lines += ["/// The lowest IR version that a model of this opset can have.", "int lowestIrVersion(int opset);\n"]
    for opset, methods in new_methods().items():
        base = base_of(opset)
        lines += [f"class AiOnnxOpset{opset} : public {base} {{", " public:", f"  using {base}::{base};"]
        lines += [f"  {method.cpp_signature(None)};" for method in methods]
        lines += ["};\n"]
    lines += ["/// The part of Builder that hands out the opsets.", "class AiOnnxOpsets {", " public:"]
    lines += [f"  AiOnnxOpset{opset} aiOnnxOpset{opset}();" for opset in OPSETS]
    lines += ["\n private:", "  friend class Builder;", "  AiOnnxOpsets() = default;", "};\n"]
    return [*lines, "}  // namespace willow"]


def cpp_source() -> list[str]:
    # ONNX's table can lag behind its newest opset.
    ir_versions = [onnx.helper.OP_SET_ID_VERSION_MAP.get(("ai.onnx", opset), onnx.IR_VERSION) for opset in OPSETS]
    lines = [f"// {NOTICE}", '#include "willow/builder.hpp"\n', "namespace willow {\n"]
    lines += [
        "template <class T>",
        "static NodeAttribute::Value valueOf(const std::optional<T>& value) {",
        "  return value ? NodeAttribute::Value(*value) : NodeAttribute::Value();",
        "}\n",
        "int lowestIrVersion(int opset) {",
        f"  return std::vector<int>{{{', '.join(map(str, ir_versions))}}}.at(opset - kOldestOpset);",
        "}\n",
    ]
    for opset, methods in new_methods().items():
        owner = f"AiOnnxOpset{opset}"
        lines += [f"{owner} AiOnnxOpsets::aiOnnxOpset{opset}() {{ return {{static_cast<Builder&>(*this), {opset}}}; }}"]
        lines += [method.cpp_definition(owner) for method in methods]
    return [*lines, "\n}  // namespace willow"]


def python_module() -> list[str]:
    lines = [f'"""{NOTICE}"""\n', "from __future__ import annotations\n", "from typing import TYPE_CHECKING\n"]
    lines += ["from .opset import AiOnnxOpset\n", "if TYPE_CHECKING:", "    from collections.abc import Sequence\n"]
    lines += ["    from numpy.typing import ArrayLike\n", "    from .builder import Builder, TensorInfo\n"]
    for opset, methods in new_methods().items():
        lines += [f"\nclass AiOnnxOpset{opset}({base_of(opset)}):", f"    version = {opset}\n"]
        lines += [method.python_definition() for method in methods]
    classes = ", ".join(f"{opset}: AiOnnxOpset{opset}" for opset in OPSETS)
    return [*lines, f"\nOPSETS: dict[int, type[AiOnnxOpset]] = {{{classes}}}"]


def main() -> None:
    writers = {".hpp": cpp_header, ".cpp": cpp_source, ".py": python_module}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", nargs="+", type=Path, help="files to write; the extension chooses the content")
    for path in parser.parse_args().outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(writers[path.suffix]()) + "\n")


if __name__ == "__main__":
    main()
