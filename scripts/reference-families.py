#!/usr/bin/env python3
"""Record what `transformers` computes on a tiny model of each family, in crates/engine/src/tests/families.

The weights come from a formula that the engine's tests repeat, so none are stored.
Needs `pip install torch transformers`.
"""
import json
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import safe_open
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerFast

FOLDER = Path(__file__).parent.parent / "crates/engine/src/tests/families"
SLIDING, FULL = "sliding_attention", "full_attention"
SIZES = {
    "vocab_size": 272, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3, "num_attention_heads": 4,
    "num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 256, "rms_norm_eps": 1e-6,
}
GEMMA = SIZES | {
    "model_type": "gemma4_text", "sliding_window": 20, "final_logit_softcapping": 3.0, "bos_token_id": 256,
    "eos_token_id": 257,
    "rope_parameters": {
        SLIDING: {"rope_type": "default", "rope_theta": 100.0},
        FULL: {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1000.0},
    },
}
GEMMA_MARKERS = ["<bos>", "<eos>", "<|turn>", "<turn|>", "<|think|>", "<|channel>", "<channel|>"]


@dataclass
class Case:
    name: str
    template: str
    # From token 256 on. The first two are the tokenizer's begin and end.
    markers: list[str]
    earlier_thought: str
    config: dict[str, Any]


CASES = [
    Case("llama", "llama", ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"], "", SIZES | {
        "model_type": "llama", "tie_word_embeddings": False, "bos_token_id": 256, "eos_token_id": 257, "rope_theta": 500.0,
        "rope_scaling": {
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    }),
    Case("qwen3", "qwen3", ["<|endoftext|>", "<|im_end|>", "<|im_start|>", "<think>", "</think>"], "<think>\nHm.\n</think>\n\n", SIZES | {
        "model_type": "qwen3", "tie_word_embeddings": True, "bos_token_id": 256, "eos_token_id": 257, "rope_theta": 1000.0,
    }),
    # As E2B: an input for each layer, shared keys, and the text model inside a multimodal one.
    Case("gemma4", "gemma4", GEMMA_MARKERS, "<|channel>thought\nHm.<channel|>", {"model_type": "gemma4", "text_config": GEMMA | {
        "num_hidden_layers": 6, "layer_types": [SLIDING, FULL] * 3, "num_kv_shared_layers": 3, "global_head_dim": 16,
        "use_double_wide_mlp": True, "hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": 272,
    }}),
    # As 31B: in the layers of full attention, one matrix gives keys and values.
    Case("gemma4-large", "gemma4", GEMMA_MARKERS, "", GEMMA | {
        "layer_types": [SLIDING, SLIDING, FULL], "hidden_size_per_layer_input": 0, "attention_k_eq_v": True,
        "per_layer_config": {"2": {"head_dim": 16, "num_key_value_heads": 1}},
    }),
]


def weights(name: str, shape: torch.Size) -> torch.Tensor:
    """Multiples of a power of two that bf16 holds exactly: gains around one, all else around zero."""
    state, draws = 0, []
    for byte in name.encode():
        state = (state * 31 + byte) % 2**32
    for _ in range(shape.numel()):
        state = (state * 1664525 + 1013904223) % 2**32
        draws.append((state >> 25) - 64)
    values = torch.tensor(draws).reshape(shape)
    return 1 + values / 128 if len(shape) == 1 else values / 256


def build(config: dict[str, Any]) -> tuple[PreTrainedModel, dict[str, list[int]]]:
    """The model, and the shape of each tensor that it saves."""
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**deepcopy(config)), dtype=torch.float32)
    with TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        saved = safe_open(f"{folder}/model.safetensors", "pt")
        shapes = {name: saved.get_slice(name).get_shape() for name in saved.keys()}
    for name in shapes:
        tensor = model.state_dict()[name]
        tensor.copy_(weights(name, tensor.shape))
    return model.eval(), shapes


def byte_tokenizer(case: Case, template: str) -> PreTrainedTokenizerFast:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens([AddedToken(marker) for marker in case.markers])
    begin, end = case.markers[:2]
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token=begin, eos_token=end, chat_template=template)


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 4) for value in values.tolist()]


def record(case: Case) -> dict[str, Any]:
    model, shapes = build(case.config)
    tokenizer = byte_tokenizer(case, (FOLDER / f"{case.template}.jinja").read_text())
    messages = [
        {"role": "system", "content": "Be kind.\n"},
        {"role": "user", "content": "  Wer ist Müller? "},
        {"role": "assistant", "content": f"{case.earlier_thought}A beekeeper."},
        {"role": "user", "content": "Since 1987?"},
    ]
    plain, thinking = (
        tokenizer.apply_chat_template(messages, add_generation_prompt=True, enable_thinking=on, tokenize=False)
        for on in [False, True]
    )
    tokens = tokenizer(plain, add_special_tokens=False, return_tensors="pt").input_ids

    stream: list[torch.Tensor] = []

    def keep_input(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        stream.append(inputs[0].detach().requires_grad_())
        return (stream[0], *inputs[1:])

    model.get_decoder().layers[0].register_forward_pre_hook(keep_input)
    logits = model(input_ids=tokens, use_cache=False).logits[0]
    losses = torch.nn.functional.cross_entropy(logits[:-1], tokens[0, 1:], reduction="none")
    losses.mean().backward()
    return {
        "template": case.template, "markers": case.markers, "config": case.config, "tensors": shapes,
        "messages": messages, "prompt": plain, "thinking_prompt": thinking,
        "last_logits": rounded(logits[-1]), "losses": rounded(losses),
        # The gradient of the mean loss at the first layer's input: each position's length, as a logarithm.
        "log_gradients": rounded(stream[0].grad[0, :-1].norm(dim=1).log()),
    }


if __name__ == "__main__":
    for case in CASES:
        lines = (f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in record(case).items())
        (FOLDER / f"{case.name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
