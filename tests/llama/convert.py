"""Writing a SmolLM2 checkpoint as a GGUF file that llama-server can load."""

import json

import gguf
import numpy as np
from safetensors.torch import load_file
from tokenizers import Tokenizer


def write_gguf(checkpoint, target):
    """Convert the Llama-shaped `checkpoint` folder, with its matrices in 8 bits."""
    config = json.loads((checkpoint / "config.json").read_text())
    writer = gguf.GGUFWriter(target, arch="llama")
    describe_shape(writer, config)
    describe_tokenizer(writer, checkpoint)

    head_size = config["hidden_size"] // config["num_attention_heads"]
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in load_file(checkpoint / "model.safetensors").items():
        layer, values = name.removesuffix(".weight"), tensor.float().numpy()
        if layer.endswith(("q_proj", "k_proj")):
            values = values[rotary_pairs(len(values), head_size)]
        name = f"{renamed[layer]}.weight"
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, eight_bit), raw_dtype=eight_bit)

    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file):
        step()
    writer.close()


def rotary_pairs(rows, head_size):
    """transformers rotates a head's row i with row i + head_size / 2; llama.cpp wants them side by side."""
    head, place = np.divmod(np.arange(rows), head_size)
    return head * head_size + place // 2 + place % 2 * (head_size // 2)


def describe_shape(writer, config):
    for add, key in [
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ]:
        add(config[key])


def describe_tokenizer(writer, checkpoint):
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    numbers, control = range(tokenizer.get_vocab_size()), tokenizer.get_added_tokens_decoder()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list([tokenizer.id_to_token(number) for number in numbers])
    writer.add_token_types([gguf.TokenType["CONTROL" if n in control else "NORMAL"] for n in numbers])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)
