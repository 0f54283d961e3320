"""The container of exported executables, read and written as docs/executables.md gives it, without Willow's code."""

import ctypes
import json
import struct

MAGIC = b"\x8fWILLOW\n"
HEADER = struct.Struct("<8sQQ16s")
CHUNK_BYTES = 262_144


class _Hash(ctypes.Structure):
    _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]


_xxh3 = ctypes.CFUNCTYPE(_Hash, ctypes.c_char_p, ctypes.c_size_t)(("XXH3_128bits", ctypes.CDLL("libxxhash.so.0")))


def _hash(content):
    result = _xxh3(content, len(content))
    return struct.pack("<QQ", result.low, result.high)


def checksum(content):
    return _hash(b"".join(_hash(content[i : i + CHUNK_BYTES]) for i in range(0, len(content), CHUNK_BYTES)))


def read(path):
    """The options, and each section as (kind, name, content)."""
    with path.open("rb") as file:
        magic, version, length, expected = HEADER.unpack(file.read(HEADER.size))
        text = file.read(length)
        assert (magic, version, checksum(text)) == (MAGIC, 1, expected)
        manifest, sections = json.loads(text), []
        for section in manifest["sections"]:
            content = file.read(section["bytes"])
            assert checksum(content)[::-1].hex() == section["checksum"]
            sections.append((section["kind"], section["name"], content))
        assert file.read() == b""
    return manifest["options"], sections


def write(path, options, sections, version=1):
    listed = [
        {"kind": kind, "name": name, "bytes": len(content), "checksum": checksum(content)[::-1].hex()}
        for kind, name, content in sections
    ]
    text = json.dumps({"options": options, "sections": listed}).encode()
    header = HEADER.pack(MAGIC, version, len(text), checksum(text))
    path.write_bytes(header + text + b"".join(content for _, _, content in sections))
    return path
