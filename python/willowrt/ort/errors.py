"""ONNX Runtime's kinds of exception, and which of them each of Willow's failures is."""

from willowrt._core import Error

KINDS: list[type[Exception]] = []


def _kind(name: str) -> type[Exception]:
    KINDS.append(type(name, (Exception,), {"__module__": __name__}))
    globals()[name] = KINDS[-1]
    return KINDS[-1]


Fail, InvalidArgument, NoSuchFile, InvalidProtobuf = map(
    _kind, ("Fail", "InvalidArgument", "NoSuchFile", "InvalidProtobuf")
)
# Programs catch these too, though nothing here raises them.
for _name in (
    "EngineError",
    "EPFail",
    "InvalidGraph",
    "ModelLoaded",
    "NoModel",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
):
    _kind(_name)


def of_loading(error: Error) -> Exception:
    message = str(error)
    if "No such file" in message:
        return NoSuchFile(message)
    return (InvalidProtobuf if "not in ONNX's format" in message else Fail)(message)


def of_running(error: Error) -> Exception:
    """What is wrong with the feed itself names an input or an index, and no other node."""
    message = str(error)
    is_the_feeds = "out of range" in message or (
        "node '" not in message and ("input " in message or "buffer" in message)
    )
    return (InvalidArgument if is_the_feeds else Fail)(message)
