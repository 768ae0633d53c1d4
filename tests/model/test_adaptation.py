import dataclasses
import shutil

import pytest
from typer.testing import CliRunner

from plumewatch.cli.app import app
from plumewatch.models.training import recipes, replay
from plumewatch.models.training.adaptation import Site
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import Manifest
from plumewatch.simulator.video import Scenario
from support.videos import simulated, write_video


def adapted(monkeypatch, video, out, rate, steps):
    recipe = dataclasses.replace(recipes.adaptation_recipe(steps, 0), rate=rate)
    monkeypatch.setattr(recipes, "adaptation_recipe", lambda *_: recipe)
    monkeypatch.setattr(replay, "_BATCHES_AHEAD", 1)
    return CliRunner().invoke(app, ["adapt", str(video), "--out", str(out), "--validation-clips", "12"])


@pytest.mark.long
def test_a_model_that_is_no_worse_is_written_with_its_figures(tmp_path, monkeypatch, quiet_video):
    result = adapted(monkeypatch, quiet_video, tmp_path / "site", 1e-6, 1)
    assert result.exit_code == 0, result.output
    assert "false alarms on the held-out video" in result.output
    assert "model.onnx" in Manifest.read(tmp_path / "site").sha256


@pytest.mark.long
def test_a_model_that_got_worse_is_refused(tmp_path, monkeypatch, quiet_video):
    result = adapted(monkeypatch, quiet_video, tmp_path / "site", 5, 3)
    assert "got worse, so it was not written" in str(result.exception)
    assert "WORSE" in result.output
    assert list((tmp_path / "site").iterdir()) == []


def test_held_out_video_is_never_learnt_from(tmp_path, quiet_video):
    short = write_video(tmp_path / "0.mp4", simulated(Scenario(5), 4, 10), 10)
    files = [quiet_video, short, *(shutil.copyfile(short, tmp_path / f"{n}.mp4") for n in (1, 2))]
    site = Site.read(files)
    assert [round(video.seconds) for video in site.learnt.videos] == [45, 4, 4]
    assert [round(video.seconds) for video in site.held_out.videos] == [15, 4]
    assert [(recording.source.name, first) for recording, first in site.unseen] == [("quiet.mp4", 1126), ("1.mp4", 0)]
    with pytest.raises(UserError, match="has 12 s of video"):
        Site.read(files[1:])
