"""Ways in which files change behind an engine's back."""

import os


def replace(path, content):
    """Puts another file in its place."""
    path.unlink()
    path.write_bytes(content)


def flipped(content, position, bits=0x10):
    return content[:position] + bytes([content[position] ^ bits]) + content[position + 1 :]


def patch_unnoticeably(path, old, new):
    """Changes bytes in place, keeping the file's size, inode and times."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(file.read().index(old))
        file.write(new)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _overwrite(path):
    with path.open("r+b") as file:
        file.write(b"\x42" * path.stat().st_size)


#: What may happen to a user's file while an engine that was made from it lives.
MISHAPS = {"overwritten": _overwrite, "truncated": lambda path: os.truncate(path, 0), "deleted": os.unlink}
