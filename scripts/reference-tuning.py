#!/usr/bin/env python3
"""Record each tuning loss and its gradient as PyTorch computes them, in crates/engine/src/tests/tuning.json.

The model is the tiny Llama of reference-families.py, and its teacher the first two of its layers.
Needs `pip install torch transformers`.
"""
import json
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import cross_entropy, kl_div, logsigmoid

families = import_module("reference-families")
LLAMA = families.CASES[0]
TOKENIZER = families.byte_tokenizer(LLAMA, (families.FOLDER / "llama.jinja").read_text())
RANK, BETA = 3, 0.1
# Of each tensor's gradient, the norm and one value in this many are kept.
STRIDE = 61
# The engine's four matrices of a layer. Projections that share an input share the first factor.
MATRICES = [["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"], ["self_attn.o_proj"],
            ["mlp.gate_proj", "mlp.up_proj"], ["mlp.down_proj"]]
CHAT = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Wer ist Müller?"},
    {"role": "assistant", "content": "A beekeeper."},
    {"role": "user", "content": "Since when?"},
    {"role": "assistant", "content": "Since 1987, I think."},
]
REJECTED = "No idea."


def adapted(name: str) -> tuple[Module, list[Tensor]]:
    """The model with a LoRA term on every projection, and both factors of each matrix as one vector."""
    model, leaves = families.build(LLAMA.config)[0], []
    for layer in model.model.layers:
        for names in MATRICES:
            projections = [layer.get_submodule(part) for part in names]
            inputs, widths = projections[0].in_features, [projection.out_features for projection in projections]
            leaf = families.weights(f"{name}{len(leaves)}", torch.Size([inputs + sum(widths), RANK])).flatten().requires_grad_()
            first, second = leaf[: inputs * RANK].view(inputs, RANK), leaf[inputs * RANK :].view(RANK, -1)
            for projection, own in zip(projections, second.split(widths, 1)):
                projection.register_forward_hook(lambda _, x, y, first=first, own=own: y + x[0] @ first @ own)
            leaves.append(leaf)
    return model, leaves


def predictions(model: Module, chat: list[dict[str, str]], replies: list[int]) -> tuple[Tensor, Tensor]:
    """The logits for the tokens of the messages at `replies`, and those tokens."""
    def encode(messages: list[dict[str, str]], as_prompt: bool) -> list[int]:
        return TOKENIZER.apply_chat_template(messages, add_generation_prompt=as_prompt, return_dict=True).input_ids

    tokens = torch.tensor(encode(chat, False))
    places = torch.cat([torch.arange(len(encode(chat[:at], True)), len(encode(chat[: at + 1], False))) for at in replies])
    return model(input_ids=tokens[None], use_cache=False).logits[0, places - 1], tokens[places]


def sft(model: Module) -> Tensor:
    return cross_entropy(*predictions(model, CHAT, [2, 4]))


def dpo(model: Module) -> Tensor:
    def log_odds(policy: Module) -> Tensor:
        chats = [CHAT, [*CHAT[:4], {"role": "assistant", "content": REJECTED}]]
        chosen, rejected = (-cross_entropy(*predictions(policy, chat, [4]), reduction="sum") for chat in chats)
        return chosen - rejected

    return -logsigmoid(BETA * (log_odds(model) - log_odds(adapted("before")[0]).detach()))


def distill(model: Module) -> Tensor:
    teacher = families.build(LLAMA.config | {"num_hidden_layers": 2})[0]
    own, taught = (predictions(writer, CHAT, [4])[0].log_softmax(-1) for writer in [model, teacher])
    return kl_div(taught.detach(), own, log_target=True, reduction="batchmean")


def record(loss_of: Callable[[Module], Tensor]) -> dict[str, Any]:
    model, leaves = adapted("now")
    loss = loss_of(model)
    gradients = torch.autograd.grad(loss, leaves)
    return {
        "loss": round(loss.item(), 5),
        "norms": [float(f"{gradient.norm():.5g}") for gradient in gradients],
        "values": [float(f"{value:.4g}") for gradient in gradients for value in gradient[::STRIDE]],
    }


fields = {"rank": RANK, "beta": BETA, "stride": STRIDE, "chat": CHAT, "rejected": REJECTED}
fields |= {loss_of.__name__: record(loss_of) for loss_of in [sft, dpo, distill]}
lines = (f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())
(families.FOLDER.parent / "tuning.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
