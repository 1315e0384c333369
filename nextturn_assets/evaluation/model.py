"""Loads a causal language model with transformers."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextturn_assets.engine.files import FileState, content_digest
from nextturn_assets.errors import NextturnError, needs_extra
from nextturn_assets.sources import hub


@dataclass(frozen=True)
class Model:
    name: str
    revision: str
    network: Any
    tokenizer: Any

    @property
    def context(self) -> int | None:
        length: int | None = getattr(self.network.config.get_text_config(), "max_position_embeddings", None)
        return length

    def require_room(self, tokens: int, what: str, remedy: str) -> None:
        if self.context and tokens > self.context:
            raise NextturnError(
                f"{what} needs {tokens:,} tokens, but the context of {self.name} is {self.context:,}. {remedy}"
            )


def load_model(location: str, dtype: str | None, device: str | None) -> Model:
    """From a folder, or a Hub id with an optional @revision. Remote code is never run."""
    if not find_spec("torch"):
        raise needs_extra("Running a model", "torch")
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    local = Path(location).is_dir()
    name, _, pin = (location, "", "") if local else location.partition("@")
    if local:
        revision = content_digest(
            {file.name: FileState.of(file, "") for file in Path(name).iterdir() if file.is_file()}
        )
    else:
        revision = hub.fetch(name, "model", pin or None, "config.json").name
    device = device or ("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")
    options = {"revision": None if local else revision, "trust_remote_code": False}
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        network = AutoModelForCausalLM.from_pretrained(name, dtype=dtype or "float32", **options).to(device).eval()
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        raise NextturnError(f"Cannot load the model {location}: {str(error).strip().splitlines()[0]}") from None
    return Model(name, revision, network, tokenizer)
