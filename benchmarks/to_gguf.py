"""Convert a SmolLM2 model to 16-bit GGUF. conda-forge's llama.cpp comes without its converter.

python benchmarks/to_gguf.py MODEL FILE
"""

import json
import sys

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer


def main(name: str, file: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    config, out = model.config, gguf.GGUFWriter(file, "llama")
    out.add_block_count(config.num_hidden_layers)
    out.add_context_length(config.max_position_embeddings)
    out.add_embedding_length(config.hidden_size)
    out.add_feed_forward_length(config.intermediate_size)
    out.add_head_count(config.num_attention_heads)
    out.add_head_count_kv(config.num_key_value_heads)
    out.add_layer_norm_rms_eps(config.rms_norm_eps)
    out.add_rope_freq_base(config.rope_parameters["rope_theta"])

    words = AutoTokenizer.from_pretrained(name)
    numbers, special = range(len(words)), words.added_tokens_decoder
    merges = json.loads(words.backend_tokenizer.to_str())["model"]["merges"]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(words.convert_ids_to_tokens(list(numbers)))
    out.add_token_types([gguf.TokenType["CONTROL" if n in special else "NORMAL"] for n in numbers])
    out.add_token_merges([" ".join(pair) for pair in merges])
    out.add_bos_token_id(words.bos_token_id)
    out.add_eos_token_id(words.eos_token_id)
    out.add_add_bos_token(False)
    out.add_chat_template(words.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        weight = parameter.detach()
        # transformers rotates the two halves of a head, and llama.cpp its neighbouring pairs.
        if "q_proj" in key or "k_proj" in key:
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2)
            weight = weight.flatten(0, 2)
        weight = weight.half() if weight.ndim > 1 else weight
        out.add_tensor(names.get_name(key, try_suffixes=(".weight",)), weight.numpy())
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
