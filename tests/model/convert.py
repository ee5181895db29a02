"""Turns a Llama-shaped model with SmolLM's tokenizer from safetensors into the GGUF file that llama.cpp loads.

conda-forge's llama.cpp has no converter, and the one in its source tree needs PyTorch.
"""

import json

import gguf
import numpy as np

FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def convert(source, destination):
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(destination, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()), config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_tensors(source / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):
            weights = interleave_halves(weights, count)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer, tokenizer, config):
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def read_tensors(path):
    """numpy has no bfloat16, which is the upper half of a float32."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8], "little")
    for name, tensor in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            assert tensor["dtype"] == "BF16", f"{name} is {tensor['dtype']}"
            first, last = tensor["data_offsets"]
            halves = data[start + first : start + last].view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(tensor["shape"])


def interleave_halves(weights, heads):
    """Transformers rotates row i of a head with row i + half, and llama.cpp rotates neighbouring rows."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
