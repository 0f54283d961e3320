"""PopART's way to run a model: steps of several batches, between arrays that the caller owns."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from willowrt import _core
from willowrt._core import DataFlow, DeviceInfo, Error, InputShapeInfo, Patterns, TensorInfo, VirtualGraphMode

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from willowrt.builder import ModelSource


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """The settings of a session, which copies them. docs/session.md describes each."""

    threads: int = 0
    enableEngineCaching: bool = False
    cachePath: str | os.PathLike[str] = "session_cache"
    constantWeights: bool = True
    enableReplicatedGraphs: bool = False
    replicatedGraphCount: int = 1
    virtualGraphMode: VirtualGraphMode = VirtualGraphMode.Off
    enablePipelining: bool = False
    streamWeights: bool = False
    compilationProgressLogger: Callable[[int, int], object] | None = None
    instrumentWithHardwareCycleCounter: bool = False
    engineOptions: dict[str, str] = field(default_factory=dict)
    reportOptions: dict[str, str] = field(default_factory=dict)
    convolutionOptions: dict[str, str] = field(default_factory=dict)
    enableOutlining: bool = True


@dataclass
class PyStepIO:
    """An array for each input and anchor, holding all the batches of a step. Anchors' arrays must be contiguous."""

    inputs: Mapping[str, ArrayLike]
    outputs: Mapping[str, NDArray[Any]]


@dataclass
class PyStepIOCallback:
    """Functions that give a session its arrays, each called once for a tensor and batch."""

    input_callback: Callable[[str, bool], ArrayLike]
    input_complete_callback: Callable[[str], object]
    output_callback: Callable[[str], NDArray[Any]]
    output_complete_callback: Callable[[str], object]


@dataclass
class PyWeightsIO:
    """An array for each of some weights, of its type and size. Those that are read into must be contiguous."""

    weights: Mapping[str, ArrayLike]


class InferenceSession:
    """A model, given as a path or as bytes, with the anchors that each step returns."""

    def __init__(
        self,
        fnModel: ModelSource,
        dataFlow: DataFlow,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "",
    ) -> None:
        self.dataFlow = dataFlow
        # The copy keeps the progress logger alive, which the binding only borrows.
        self._options = copy.copy(userOptions or SessionOptions())
        self._session = _core.InferenceSession.create(
            os.fsencode(fnModel),
            dataFlow,
            deviceInfo,
            inputShapeInfo or InputShapeInfo(),
            self._options,
            patterns or Patterns(),
            name,
        )

    def prepareDevice(self, loadEngine: bool = True) -> None:
        """Compiles the model, or reads its executable from the cache."""
        self._session.prepareDevice(loadEngine)

    def initAnchorArrays(self) -> dict[str, NDArray[Any]]:
        """Zeros for each anchor, shaped [returned batches, replicas, …], less those two where they are 1."""
        arrays = {}
        for anchor in self.dataFlow.anchors():
            info = self._session.getAnchorInfo(anchor)
            if -1 in info.shape():
                raise Error(f"anchor '{anchor}' is {info}, so its array cannot be made before a run")
            arrays[anchor] = np.zeros(info.shape(), info.numpy_type())
        return arrays

    def run(self, stepio: PyStepIO | PyStepIOCallback, debugName: str = "") -> None:
        """Runs one step. Other Python threads go on meanwhile."""
        if isinstance(stepio, PyStepIO):
            self._session.runArrays(dict(stepio.inputs), dict(stepio.outputs), debugName)
        elif isinstance(stepio, PyStepIOCallback):
            self._session.runCallbacks(stepio, debugName)
        else:
            raise Error(f"a step takes a PyStepIO or a PyStepIOCallback, but this is a {type(stepio).__name__}")

    def compileAndExport(self, filename: str | os.PathLike[str]) -> None:
        """Prepares the device if need be, and writes the executable with the device's weights."""
        self._session.compileAndExport(filename)

    def loadExecutable(self, filename: str | os.PathLike[str]) -> None:
        """Replaces the model and its weights with an exported executable, which must return the anchors."""
        self._session.loadExecutableFromFile(filename)

    loadExecutableFromFile = loadExecutable

    def readWeights(self, weightsIO: PyWeightsIO) -> None:
        """Fills the arrays from the host's copy of the weights."""
        self._session.readWeights(dict(weightsIO.weights))

    def writeWeights(self, weightsIO: PyWeightsIO) -> None:
        """Changes the host's copy, which runs see after `weightsFromHost`. Needs `constantWeights = False`."""
        self._session.writeWeights(dict(weightsIO.weights))

    def resetHostWeights(
        self, modelProtoOrFilename: ModelSource, ignoreWeightsInModelWithoutCorrespondingHostWeight: bool = False
    ) -> None:
        """Writes the initializers of a model, as `writeWeights` does."""
        model = os.fsencode(modelProtoOrFilename)
        self._session.resetHostWeights(model, ignoreWeightsInModelWithoutCorrespondingHostWeight)

    def weightsFromHost(self) -> None:
        """Gives the device the host's weights. It compiles nothing."""
        self._session.weightsFromHost()

    def weightsToHost(self) -> None:
        """Gives the host the device's weights."""
        self._session.weightsToHost()

    def modelToHost(self, filename: str | os.PathLike[str]) -> None:
        """Writes the ONNX model with the device's weights."""
        self._session.modelToHost(filename)

    def getAllTensorIds(self) -> set[str]:
        """Every tensor of the model, fused away or not. After a cache hit or a load: inputs, weights and anchors."""
        return self._session.getAllTensorIds()

    def hasInfo(self, id: str) -> bool:
        return self._session.hasInfo(id)

    def getInfo(self, id: str) -> TensorInfo:
        """The type and shape of one batch of a tensor."""
        return self._session.getInfo(id)

    def getSummaryReport(self) -> str:
        """The engine's report, as JSON."""
        return self._session.getSummaryReport()

    def getCycleCount(self) -> int:
        """The cycles that the latest step's batches took. Needs `instrumentWithHardwareCycleCounter`.

        An offline device gives its estimate for a step.
        """
        return self._session.getCycleCount()

    def setRandomSeed(self, seedValue: int) -> None:
        """Makes the random ops that have no `seed` repeatable, over the steps that follow."""
        self._session.setRandomSeed(seedValue)
