"""Engines on Ray Data and Ray Serve: compiled once, and loaded on each worker. It needs the extra `ray`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import ray

from willowrt._core import Error
from willowrt.engine import Engine, Exported

Row = dict[str, Any]

#: Serve keeps an application's arguments in one message to Ray's control store, which takes 512 MiB.
MOST_KEPT_BYTES = 200 << 20


def _load(shared: Any) -> Engine:
    """A worker uses as many threads as Ray has given it whole cores."""
    exported: Exported = shared if isinstance(shared, Exported) else ray.get(shared)
    return exported.load(threads=max(int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)), 1))


def _stacked(items: Sequence[Any]) -> Any:
    """Arrays of several shapes, and what is no array, go into an array of objects."""
    if all(isinstance(item, np.ndarray | np.generic) and item.shape == items[0].shape for item in items):
        return np.stack(items)
    return np.fromiter(items, object, len(items))


def _converted(name: str, value: Any, dtype: Any) -> Any:
    if isinstance(value, bytes):
        return value
    array = np.asarray(value, dtype)
    if array.dtype.kind in "biu" and not np.array_equal(array, value):
        raise Error(f"input {name!r} takes {array.dtype}, which does not hold all of its values")
    return array


class _Rows:
    """Runs an engine on rows, which lack the batch's axis: together where they and the model allow, or one by one."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.inputs = {spec.name: spec for spec in engine.inputs}
        self._pictures = set(engine._options.picture_inputs)
        declared = engine._engine.summary().inputs
        self._takes_batches = all(spec.shape and spec.shape[0] != 1 for spec in declared)

    def run(self, columns: Mapping[str, Any]) -> Row:
        def is_ragged(name: str, column: Any) -> bool:
            return column.dtype.kind in "OSU" and self.inputs[name].dtype != object

        if self._takes_batches and not any(map(is_ragged, columns, columns.values())):
            return self.engine.run(columns)
        results = [self._run_one(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
        return {name: _stacked([result[name][0] for result in results]) for name in results[0]}

    def _run_one(self, row: Row) -> Row:
        return self.engine.run({name: x if name in self._pictures else np.asarray(x)[None] for name, x in row.items()})


def predictor(engine: Engine, columns: Mapping[str, str] | None = None) -> type:
    """A class for `Dataset.map_batches`, with batches in NumPy's format. Call it after `ray.init`.

    Each input is fed the column of its name, or the one that `columns` gives for it. The outputs take the place of
    those columns. A picture input takes pixels of any sizes, files' contents, or paths.
    """
    shared, sources = ray.put(Exported.of(engine)), dict(columns or {})

    class Predictor:
        def __init__(self) -> None:
            self._rows = _Rows(_load(shared))
            self.engine = self._rows.engine

        def __call__(self, batch: Mapping[str, Any]) -> Row:
            fed = {name: sources.get(name, name) for name in self._rows.inputs}
            if missing := sorted(set(fed.values()) - set(batch)):
                raise Error(f"the batch lacks the columns {missing}; it has {list(batch)}")
            outputs = self._rows.run({name: batch[column] for name, column in fed.items()})
            return {column: values for column, values in batch.items() if column not in fed.values()} | outputs

    return Predictor


def deployment(engine: Engine, max_batch_size: int = 16, batch_wait_timeout_s: float = 0.002, **options: Any) -> Any:
    """An application for `serve.run`, which batches requests. Call it after `ray.init`.

    A request maps the names of inputs to arrays without the batch's axis, and so does its answer. A handle takes it as
    `handle.predict.remote(request)`, and HTTP as JSON. A model whose one input is a picture also takes a file as the
    body. `options` are those of `serve.deployment`.
    """
    from ray import serve
    from starlette.responses import JSONResponse

    # What is put in the object store goes when this process does, and replicas may start long after that.
    exported = Exported.of(engine)
    shared = exported if len(exported.content) <= MOST_KEPT_BYTES else ray.put(exported)

    class Model:
        def __init__(self, load: Callable[[], Engine]) -> None:
            self._rows = _Rows(load())

        async def predict(self, request: Mapping[str, Any]) -> Row:
            answer: Row | Error = await self._batched(self._checked(request))
            if isinstance(answer, Error):
                raise answer
            return answer

        async def __call__(self, request: Any) -> Any:
            try:
                is_file = not request.headers.get("content-type", "").startswith("application/json")
                given = dict.fromkeys(self._rows.inputs, await request.body()) if is_file else await request.json()
                return {name: np.asarray(value).tolist() for name, value in (await self.predict(given)).items()}
            except (Error, ValueError, TypeError, OverflowError) as error:
                return JSONResponse({"error": str(error)}, 400)

        def _checked(self, request: Mapping[str, Any]) -> Row:
            """Text is converted as any other value is, so a client cannot have a path of the server's read."""
            inputs = self._rows.inputs
            if not isinstance(request, Mapping) or request.keys() != inputs.keys():
                raise Error(f"a request maps the names {list(inputs)} to arrays")
            return {name: _converted(name, value, inputs[name].dtype) for name, value in request.items()}

        @serve.batch(max_batch_size=max_batch_size, batch_wait_timeout_s=batch_wait_timeout_s)  # type: ignore[untyped-decorator]
        async def _batched(self, requests: list[Row]) -> list[Row | Error]:
            return await asyncio.to_thread(self._answers, requests)

        def _answers(self, requests: list[Row]) -> list[Row | Error]:
            """A bad request fails alone."""
            try:
                outputs = self._rows.run(
                    {name: _stacked([row[name] for row in requests]) for name in self._rows.inputs}
                )
            except Error as error:
                return [error] if len(requests) == 1 else [self._answers([request])[0] for request in requests]
            return [{name: column[index] for name, column in outputs.items()} for index in range(len(requests))]

    return serve.deployment(Model, **{"name": "willow", "max_ongoing_requests": 2 * max_batch_size} | options).bind(
        partial(_load, shared)
    )
