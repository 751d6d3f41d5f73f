"""Turns a Whisper checkpoint into CTranslate2's format, with no torch: script/setup/whisper."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def fill(spec, tensors):
    def linear(layer, *names):
        """CTranslate2 fuses the projections that read the same input. Keys have no bias."""
        weights = [tensors[f"{name}.weight"] for name in names]
        layer.weight = np.concatenate(weights)
        layer.bias = np.concatenate(
            [
                tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))
                for name, weight in zip(names, weights, strict=True)
            ]
        )

    def norm(layer, name):
        layer.gamma, layer.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def attention(block, name, groups):
        for layer, group in zip(block.linear, groups, strict=True):
            linear(layer, *(f"{name}.{part}_proj" for part in group))
        norm(block.layer_norm, f"{name}_layer_norm")

    for half, prefix in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        half.position_encodings.encodings = tensors[f"{prefix}.embed_positions.weight"]
        norm(half.layer_norm, f"{prefix}.layer_norm")
        for index, layer in enumerate(half.layer):
            name = f"{prefix}.layers.{index}"
            attention(layer.self_attention, f"{name}.self_attn", ["qkv", ["out"]])
            if half is spec.decoder:
                attention(layer.attention, f"{name}.encoder_attn", ["q", "kv", ["out"]])
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = tensors["model.decoder.embed_tokens.weight"]
    spec.decoder.projection.weight = tensors["model.decoder.embed_tokens.weight"]


def convert(repository, target):
    def fetch(name):
        return Path(hf_hub_download(repository, name))

    config = json.loads(fetch("config.json").read_text())
    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    fill(spec, load_file(fetch("model.safetensors")))

    tokenizer = json.loads(fetch("tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"] | {
        token["content"]: token["id"] for token in tokenizer["added_tokens"]
    }
    spec.register_vocabulary(sorted(ids, key=ids.get))
    generation = json.loads(fetch("generation_config.json").read_text())
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())

    spec.validate()
    spec.optimize(quantization="int8")
    Path(target).mkdir()
    spec.save(target)
    shutil.copy(fetch("tokenizer.json"), target)


if __name__ == "__main__":
    convert(*sys.argv[1:])
