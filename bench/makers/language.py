"""Models of text and speech, exported from PyTorch. Decoders name their pasts as Hugging Face's ONNX files do."""

from pathlib import Path
from typing import Any

from bench.makers.pytorch import export

TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
#: The sizes that decoders are traced at. They differ, so that the exporter takes none for another.
BATCH, LENGTH, PAST = 2, 3, 5
TOKEN_AXES = {0: "batch", 1: "sequence"}
PAST_AXES = {0: "batch", 2: "past"}


def cache_names(prefix: str, layers: int, part: str = "") -> list[str]:
    """The key and then the value of each layer."""
    return [f"{prefix}.{layer}{part}.{role}" for layer in range(layers) for role in ("key", "value")]


def _cache(inputs: dict[str, Any], names: list[str]) -> Any:
    import transformers

    cache = transformers.DynamicCache()
    for layer, (key, value) in enumerate(zip(names[::2], names[1::2], strict=True)):
        cache.update(inputs[key], inputs[value], layer)
        # The update concatenates them with an empty tensor.
        cache.layers[layer].keys, cache.layers[layer].values = inputs[key], inputs[value]
    return cache


def _tensors(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def text_encoder(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.AutoModel.from_pretrained(name)
    inputs = {input_name: torch.ones((2, 128), dtype=torch.int64) for input_name in TOKEN_INPUTS}
    export(network, inputs, ["last_hidden_state", "pooler_output"], path, dict.fromkeys(TOKEN_INPUTS, TOKEN_AXES))


def gpt2(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(name)
    layers, heads = network.config.n_layer, network.config.n_head
    pasts = cache_names("past_key_values", layers)

    def decode(input_ids: Any, attention_mask: Any, position_ids: Any, **inputs: Any) -> tuple[Any, ...]:
        cache = _cache(inputs, pasts)
        result = network(input_ids, attention_mask=attention_mask, position_ids=position_ids, past_key_values=cache)
        return result.logits, *_tensors(cache)

    lengths = {"input_ids": LENGTH, "attention_mask": PAST + LENGTH, "position_ids": LENGTH}
    inputs = {input_name: torch.ones((BATCH, length), dtype=torch.int64) for input_name, length in lengths.items()}
    inputs |= {past: torch.zeros(BATCH, heads, PAST, network.config.n_embd // heads) for past in pasts}
    axes = {"input_ids": TOKEN_AXES, "attention_mask": {0: "batch", 1: "total"}, "position_ids": TOKEN_AXES}
    axes |= dict.fromkeys(pasts, PAST_AXES)
    export(network, inputs, ["logits", *cache_names("present", layers)], path, axes, forward=decode)


def whisper_encoder(name: str, path: Path) -> None:
    """Also gives the keys and values that the decoder attends to, which are the same for every token."""
    import torch
    import transformers

    network = transformers.WhisperModel.from_pretrained(name)
    config = network.config

    def encode(input_features: Any) -> tuple[Any, ...]:
        states = network.encoder(input_features).last_hidden_state
        attentions = [layer.encoder_attn for layer in network.decoder.layers]
        projected = [project(states) for each in attentions for project in (each.k_proj, each.v_proj)]
        shape = (-1, config.max_source_positions, attentions[0].num_heads, attentions[0].head_dim)
        return states, *(tensor.view(shape).transpose(1, 2) for tensor in projected)

    inputs = {"input_features": torch.zeros(BATCH, config.num_mel_bins, 2 * config.max_source_positions)}
    outputs = ["last_hidden_state", *cache_names("present", config.decoder_layers, ".encoder")]
    export(network, inputs, outputs, path, {"input_features": {0: "batch"}}, "torchscript", encode)


def whisper_decoder(name: str, path: Path) -> None:
    import torch
    import transformers

    network = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    config = network.config
    layers, heads = config.decoder_layers, config.decoder_attention_heads
    own, heard = (cache_names("past_key_values", layers, part) for part in (".decoder", ".encoder"))

    def decode(input_ids: Any, **inputs: Any) -> tuple[Any, ...]:
        cache = transformers.EncoderDecoderCache(_cache(inputs, own), _cache(inputs, heard))
        # Layers attend to the encoder only if they get its states, but with a filled cache they never read them.
        unread = torch.zeros(BATCH, config.max_source_positions, config.d_model)
        result = network.model.decoder(input_ids, encoder_hidden_states=unread, past_key_values=cache)
        return network.proj_out(result.last_hidden_state), *_tensors(cache.self_attention_cache)

    inputs = {"input_ids": torch.ones((BATCH, LENGTH), dtype=torch.int64)}
    for names, length in ((own, PAST), (heard, config.max_source_positions)):
        inputs |= {past: torch.zeros(BATCH, heads, length, config.d_model // heads) for past in names}
    axes = {"input_ids": TOKEN_AXES, **dict.fromkeys(own, PAST_AXES), **{past: {0: "batch"} for past in heard}}
    export(network, inputs, ["logits", *cache_names("present", layers, ".decoder")], path, axes, "torchscript", decode)
