"""Broken or absent parts of a GPU's software, each played by a stand-in."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from streamcorrect.errors import SettingsError
from streamcorrect.pipeline import devices

torch = pytest.importorskip("torch")

from streamcorrect.networks import mamba  # noqa: E402
from streamcorrect.networks.devices import torch_device  # noqa: E402
from tests.test_networks import recurrence  # noqa: E402

CPU = torch.device("cpu")


@pytest.fixture
def pytorch_without_cuda(monkeypatch):
    """Beside NVIDIA's driver."""
    monkeypatch.setattr("shutil.which", lambda name: name)
    for absent in ("cuda.is_available", "backends.cuda.is_built", "backends.mps.is_available"):
        monkeypatch.setattr(f"torch.{absent}", lambda: False)


def test_a_pytorch_without_cuda_is_named(pytorch_without_cuda, caplog):
    assert torch_device("auto") == CPU
    assert [(r.levelname, "built without CUDA" in r.message) for r in caplog.records] == [("WARNING", True)]
    with pytest.raises(SettingsError, match="built without CUDA"):
        devices.device_for.__wrapped__("cuda")


def scan_found(monkeypatch, **contents):
    """With a mamba-ssm whose module has these contents."""
    monkeypatch.setitem(sys.modules, "mamba_ssm", SimpleNamespace(__spec__=ModuleSpec("mamba_ssm", None)))
    monkeypatch.setitem(sys.modules, "mamba_ssm.ops.triton.ssd_combined", SimpleNamespace(**contents))
    return mamba.library_scan.__wrapped__(CPU)


def test_a_sound_mamba_ssm_is_used_and_training_stays_repeatable(monkeypatch):
    before = torch.get_rng_state()
    assert scan_found(monkeypatch, mamba_chunk_scan_combined=recurrence) is recurrence
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "scan",
    [
        None,
        Mock(side_effect=RuntimeError("PTX is too new")),
        lambda *inputs: 0.9 * recurrence(*inputs),
        lambda *inputs: torch.nan * recurrence(*inputs),
    ],
    ids=["does not import", "does not run", "wrong", "NaN"],
)
def test_a_broken_mamba_ssm_is_not_used(monkeypatch, caplog, scan):
    contents = {"mamba_chunk_scan_combined": scan} if scan else {}
    assert scan_found(monkeypatch, **contents) is None and "mamba-ssm is not used" in caplog.text
