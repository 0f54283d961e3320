"""Realistic inputs for the exported models, and how a decoder's feed follows from the step before."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.makers.classical import table
from bench.makers.families import T5_SHAPE
from bench.model_data import Arrays, declared_inputs, output_names, token_feed

#: Ordinary words lie in this range of every decoder's vocabulary.
DECODER_TOKENS = (300, 20000)
#: Start of a transcript, English, transcribe, no timestamps.
WHISPER_PROMPT = (50258, 50259, 50359, 50363)
#: Letters, in the phoneme tables of both piper and Kokoro.
PIPER_PHONEMES = (14, 39)
KOKORO_PHONEMES = (50, 69)
#: About the deviation of the elements of Kokoro's voices.
STYLE_DEVIATION = 0.15


def _normal(*shape: int) -> NDArray[Any]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def pictures(batch: int) -> Arrays:
    return {"x": _normal(batch, 3, 224, 224)}


def vit(batch: int = 1) -> Arrays:
    return {"pixel_values": _normal(batch, 3, 224, 224)}


def detr(batch: int = 1, height: int = 480, width: int = 640) -> Arrays:
    """Every picture but the first is padded on the right."""
    mask = np.ones((batch, height, width), np.int64)
    mask[1:, :, width * 2 // 3 :] = 0
    return {"pixel_values": _normal(batch, 3, height, width), "pixel_mask": mask}


def whisper_encoder(batch: int = 1) -> Arrays:
    return {"input_features": _normal(batch, 80, 3000) / 2}


def text(batch: int = 1, length: int = 128) -> Arrays:
    return token_feed(batch, length)


def t5_encoder() -> Arrays:
    return {name: array for name, array in token_feed(*T5_SHAPE).items() if name != "token_type_ids"}


def piper(phonemes: int = 40) -> Arrays:
    """With noise scales of 0, so that the sound follows from the feed. A pad follows each phoneme."""
    ids = np.zeros((1, 2 * phonemes + 3), np.int64)
    ids[0, ::2] = [1, *np.random.default_rng(0).integers(*PIPER_PHONEMES, phonemes), 2]
    return {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array([0, 1, 0], np.float32)}


def kokoro(phonemes: int = 20) -> Arrays:
    ids = np.array([[0, *np.random.default_rng(0).integers(*KOKORO_PHONEMES, phonemes), 0]])
    return {"input_ids": ids, "style": _normal(1, 256) * STYLE_DEVIATION, "speed": np.ones(1, np.float32)}


def rows(count: int = 1000) -> Arrays:
    return {"X": table(count, seed=0)}


def prompt(batch: int = 1, length: int = 32) -> Arrays:
    """A decoder's first feed, but for its past."""
    tokens = np.random.default_rng(0).integers(*DECODER_TOKENS, (batch, length))
    positions = np.tile(np.arange(length), (batch, 1))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "position_ids": positions}


def whisper_prompt(batch: int = 1) -> Arrays:
    """Seeded keys and values stand for the encoder's."""
    names = [f"past_key_values.{layer}.encoder.{role}" for layer in range(4) for role in ("key", "value")]
    heard = _normal(len(names), batch, 6, 1500, 64)
    return {"input_ids": np.tile(WHISPER_PROMPT, (batch, 1)), **dict(zip(names, heard, strict=True))}


def next_feed(feed: Arrays, logits: NDArray[Any]) -> Arrays:
    """The feed for the likeliest next token, but for its past."""
    return feed_after(feed, logits[:, -1:].argmax(axis=2))


def feed_after(feed: Arrays, token: NDArray[Any]) -> Arrays:
    """The feed for one more token of each sequence, but for its past."""
    following = feed | {"input_ids": token}
    if "attention_mask" in feed:
        following["attention_mask"] = np.hstack([feed["attention_mask"], np.ones_like(token)])
        following["position_ids"] = feed["position_ids"][:, -1:] + 1
    return following


def carried(model: Path) -> dict[str, str]:
    """The input that each of a decoder's outputs is fed to in the next step."""
    return {name: name.replace("present", "past_key_values") for name in output_names(model) if name != "logits"}


def empty_past(model: Path, batch: int = 1) -> Arrays:
    pasts = set(carried(model).values())
    dims = {value.name: value.type.tensor_type.shape.dim for value in declared_inputs(model) if value.name in pasts}
    return {name: np.zeros((batch, dim[1].dim_value, 0, dim[3].dim_value), np.float32) for name, dim in dims.items()}


CLASSICAL = ("sklearn-forest", "sklearn-logistic", "sklearn-svr", "lightgbm", "xgboost")
#: Each gives a usual feed, and takes other sizes as arguments.
FEEDS: dict[str, Callable[..., Arrays]] = {
    "vit-base": vit,
    "detr": detr,
    "whisper-encoder": whisper_encoder,
    "minilm-l6-int8": text,
    "piper": piper,
    "kokoro": kokoro,
    **dict.fromkeys(CLASSICAL, rows),
}
PROMPTS: dict[str, Callable[..., Arrays]] = {
    "distilgpt2": prompt,
    "smollm2-q4": prompt,
    "whisper-decoder": whisper_prompt,
}
