"""The real model in $MODEL, and its tokeniser."""

import os
from collections.abc import Callable


def load_tokeniser() -> Callable[[str], list[int]]:
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(os.path.join(os.environ["MODEL"], "tokenizer.json"))
    tokeniser.no_padding()
    return lambda text: list(tokeniser.encode(text).ids)


def load_model() -> Callable[[list[int]], list[float]]:
    """Only a process that calls this loads PyTorch."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(os.environ["MODEL"]).eval()

    def embed(tokens: list[int]) -> list[float]:
        with torch.inference_mode():
            return list(model(torch.tensor([tokens])).last_hidden_state.mean(1)[0].tolist())

    return embed
