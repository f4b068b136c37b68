"""Saved models: versioned JSON, described in `docs/model-files.md`."""

import hashlib
import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_KEPT_COVARIANCE
from cwmglm_cli.files.atomic import atomic_write

FORMAT_VERSION = 2
# Every key that format 2 added has a default, which is what format 1 meant.
_READABLE = (1, FORMAT_VERSION)
_FORMAT = "cwmglm model"
_KINDS = {
    "fit": ("cwmglm_cli.core.results", "Fit"),
    "dp": ("cwmglm_cli.core.dp.results", "DPFit"),
}


def _checksum(model: Any) -> str:
    """Blind to layout, key order and the spelling of numbers, which JSON tools change."""
    numbers_as_doubles = json.loads(json.dumps(model), parse_int=float)
    text = json.dumps(numbers_as_doubles, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def save(model: Any, path: str | Path) -> None:
    """Write a fitted model to a JSON file, atomically.

    Args:
        model: A `Fit` or a `DPFit`; or the result of `select`, `dp` or `impute`, whose `fit` is
            saved.
        path: The file, which is overwritten.
    """
    model = getattr(model, "fit", model)
    home = type(model).__module__, type(model).__name__
    if (kind := next((kind for kind, own in _KINDS.items() if own == home), None)) is None:
        raise InputError(f"A {home[1]} cannot be saved. Give the result of fit, select or dp.")
    if kind == "fit" and len(model.theta_covariance) > 4 * MAX_KEPT_COVARIANCE**2:
        model = replace(model, theta_covariance=b"")
    content = msgspec.json.decode(msgspec.json.encode(model))
    header = {"format": _FORMAT, "version": FORMAT_VERSION, "kind": kind}
    document = header | {"checksum": _checksum(content), "model": content}
    with atomic_write(path) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")


def load(path: str | Path) -> Any:
    """Read a saved model. A damaged or edited file is refused.

    Args:
        path: A file that `save` or `--save` wrote.

    Returns:
        A `Fit`, or the `DPFit` of a Dirichlet-process mixture.
    """
    try:
        with open(path, "rb") as file:
            start = file.read(4096)
            document = json.loads(start + file.read()) if b"{" in start[:64] else None
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except ValueError, RecursionError:
        raise InputError(f"{path} is not a saved model, or is damaged: it is not JSON.") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{path} is not a saved model. Write one with --save.")
    if document.get("version") not in _READABLE:
        raise InputError(
            f"{path} has model format version {document.get('version')}, and this release reads "
            f"versions up to {FORMAT_VERSION}. Upgrade cwmglm."
        )
    try:
        if document["checksum"] != _checksum(document["model"]):
            raise ValueError("its checksum does not match")
        module, name = _KINDS[document["kind"]]
        return msgspec.convert(document["model"], getattr(import_module(module), name))
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The model {path} is damaged or was edited: {cause}.") from None
