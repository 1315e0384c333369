"""nextturn: datasets and scores for models of what a person says next."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextturn_assets.api import BuildResult, build, load
    from nextturn_assets.errors import NextturnError
    from nextturn_assets.evaluation.rouge import rouge_l

__all__ = ["BuildResult", "NextturnError", "build", "load", "rouge_l"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"NextturnError": "errors", "rouge_l": "evaluation.rouge"}.get(name, "api")
    return getattr(import_module(f"{__name__}.{module}"), name)
