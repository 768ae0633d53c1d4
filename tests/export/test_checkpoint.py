"""Checkpoints that are wrong, damaged or hostile. Their tensors share one number, so the files are small."""

import argparse
import json
import os

import numpy as np
import pytest
import torch

from plumewatch.export.model_folder import import_checkpoint
from plumewatch.models.checkpoint import read_checkpoint
from plumewatch.runtime.errors import UserError
from support.processes import plumewatch

INPUT_SHIFT = "backbone.inputDeform_Conv3dShift3D.offset_bias"


@pytest.fixture
def entries(shared):
    layout = json.loads((shared / "reference/layout.json").read_text())
    shift = torch.zeros(1, 9, 8, 1, 1)
    shift[0, 0, :, 0, 0], shift[0, 6, :, 0, 0] = torch.tensor([[7] + [-1] * 7, [1] * 7 + [-7]])
    return {name: torch.tensor(0.5).expand(shape) for name, shape in layout.items()} | {INPUT_SHIFT: shift}


class Runs:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_file_from_real_training_is_read_and_nothing_in_it_runs(tmp_path, entries):
    trap = Runs(exec, (f"open({str(tmp_path / 'ran')!r}, 'w')",))
    meta = {"config": argparse.Namespace(lr=0.02), "best_score": np.float64(0.5), "trap": trap}
    state = {f"module.{name}": tensor for name, tensor in entries.items()}
    torch.save({"meta": meta, "state_dict": state, "optimizer": {"state": {}}}, tmp_path / "epoch_9.pth")
    assert read_checkpoint(tmp_path / "epoch_9.pth").proposals.logits.bias.tolist() == [0.5] * 3
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_that_calls_the_system_is_refused(tmp_path, zipped):
    trap = Runs(os.mkdir, (str(tmp_path / "ran"),))
    torch.save({"state_dict": trap}, tmp_path / "bad.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match=r"asks to run posix\.mkdir"):
        read_checkpoint(tmp_path / "bad.pth")
    assert not (tmp_path / "ran").exists()


def test_wrong_entries_are_named_and_nothing_is_written(tmp_path, entries):
    del entries["rpn_head.rpn_cls.bias"]
    entries["roi_head_list.3.bbox_head.fc_cls.weight"] = torch.zeros(81, 1024)
    entries["backbone.layer3.6.conv1.weight"] = torch.zeros(1)
    entries["backbone.bn1.bias"] = torch.full([64], torch.nan)
    torch.save(entries, tmp_path / "other.pth")
    imported = plumewatch("import", "other.pth", "--out", "model", cwd=tmp_path)
    assert imported.returncode == 1
    for part in (
        "missing: rpn_head.rpn_cls.bias.",
        "roi_head_list.3.bbox_head.fc_cls.weight is [81, 1024] and should be [2, 1024]",
        "does not have: backbone.layer3.6.conv1.weight.",
        "not finite: backbone.bn1.bias.",
    ):
        assert part in imported.stderr
    assert not (tmp_path / "model").exists()


def test_another_input_shift_is_refused(tmp_path, entries):
    torch.save(entries | {INPUT_SHIFT: torch.zeros(1, 9, 8, 1, 1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match=f"{INPUT_SHIFT} is not the published shift"):
        read_checkpoint(tmp_path / "other.pth")


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[: len(whole) // 2], lambda _: b"", lambda _: b"<html>403</html>"]
)
def test_a_cut_off_file_is_refused(tmp_path, entries, damage):
    path = tmp_path / "S1model.pth"
    torch.save(entries, path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(
        UserError, match=r"S1model\.pth: is cut off.*None of its entries can be read, from backbone\.conv1\.weight"
    ):
        read_checkpoint(path)


def test_import_never_overwrites(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(UserError, match="holds other files"):
        import_checkpoint(tmp_path / "S1model.pth", tmp_path)
