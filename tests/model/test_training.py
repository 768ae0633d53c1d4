import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from plumewatch.evaluation.datasets import read_labelled
from plumewatch.evaluation.videos import Video
from plumewatch.models.folder import load_model
from plumewatch.models.presets import PAPER, paper
from plumewatch.models.training import fitting, replay, run
from plumewatch.models.training.batches import Batches, SimulatedClips
from plumewatch.models.training.compact_loss import compact_loss
from plumewatch.models.training.imagenet import start_from_imagenet
from plumewatch.models.training.labelled import LabelledClips
from plumewatch.models.training.machine import Machine
from plumewatch.models.training.optimisers import published_sgd
from plumewatch.models.training.paper_loss import paper_loss
from plumewatch.models.training.recipes import Recipe, paper_recipe
from plumewatch.models.training.validation import calibrate, clip_scores, judged_pictures
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.runtime.recordings import Recording
from plumewatch.simulator.footage import Footage
from support.processes import PLUMEWATCH, free_port, plumewatch
from support.videos import counting_video

CPU, MANIFEST = Machine(torch.device("cpu"), 0), Manifest.read(BUNDLED_MODEL)


@pytest.fixture(scope="module")
def simulated():
    return Batches((99,), 300, [SimulatedClips((120, 160), MANIFEST, Footage())])[0]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for seed in (3, 9):
        options = "--seconds", 4, "--seed", seed, "--depth", 3, "--no-distractors", "--labels"
        plumewatch("simulate", f"leak{seed}.mp4", *options, cwd=folder, check=True)
    return folder


def trained(out, steps=4, report=lambda step, loss: None):
    recipe, nothing = Recipe(steps, 6, 0.006, showings=3), run.Material()
    run.train(*run.new_model("compact", "", 0), recipe, (nothing, nothing), 4, out, CPU, report)
    return (out / "weights.safetensors").read_bytes()


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 4)
    monkeypatch.setattr(replay, "_BATCHES_AHEAD", 1)
    # Room for five of the nine batches, so that old clips make way.
    monkeypatch.setattr(Machine, "spare_bytes", 2_100_000)

    def interrupt(step, loss):
        if step == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "broken", 6, interrupt)
    assert torch.load(tmp_path / "broken/checkpoint.pt")["replay"].any(1).all()
    resumed = []
    assert trained(tmp_path / "broken", 6, lambda step, loss: resumed.append(step)) == trained(tmp_path / "whole", 6)
    assert resumed == [5, 6]
    with pytest.raises(UserError, match="other options or footage"):
        trained(tmp_path / "whole", 7)


def test_training_never_overwrites_a_model(tmp_path):
    with pytest.raises(UserError, match="holds other files"):
        trained(shutil.copytree(BUNDLED_MODEL, tmp_path / "model"))


@pytest.mark.long
def test_two_processes_train_on_footage_and_labels_and_write_a_folder_that_scans(tmp_path, quiet_video, labelled):
    torchrun = [Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", f"--master-port={free_port()}"]
    options = ["--footage", quiet_video, "--data", labelled, "--hold-out", "leak9", "--from", BUNDLED_MODEL]
    options += ["--steps", "2", "--batch", "6", "--validation-clips", "8", "--self-similar", "--device", "cpu"]
    command = [*torchrun, "--no-python", PLUMEWATCH, "train", "--out", "model", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("step 2 of 2") == 1
    training = Manifest.read(tmp_path / "model").training
    assert [training[key] for key in ("videos", "labelled_videos", "processes")] == [1, 1, 2]
    assert training["started_from"]["weights_sha256"] == MANIFEST.sha256["weights.safetensors"]
    assert training["scored_on"] == "8 labelled clips"
    assert str(tmp_path.parents[0]).encode() not in (tmp_path / "model/model.onnx").read_bytes()
    assert json.loads(plumewatch("scan", quiet_video, "--json", "--model", tmp_path / "model").stdout)["judged_frames"]


def test_a_video_is_never_both_learnt_from_and_scored_on(labelled):
    videos = read_labelled([labelled], None)
    with pytest.raises(UserError, match="leak3 of the training data and video leak3 of the validation data"):
        run.split(run.Material(videos=videos), [], read_labelled([labelled / "leak3.xml"], None))


def test_a_video_that_ends_before_its_labels_is_refused_before_the_first_step(labelled, tmp_path):
    whole = (labelled / "leak3.mp4").read_bytes()
    (tmp_path / "leak3.mp4").write_bytes(whole[: len(whole) * 9 // 10])
    shutil.copy(labelled / "leak3.xml", tmp_path)
    with pytest.raises(UserError, match=r"leak3\.mp4: is cut off or damaged before its labelled frame 99"):
        LabelledClips(read_labelled([tmp_path], None), (120, 160), MANIFEST, augment=False)


def test_no_clip_is_learnt_across_a_gap(tmp_path):
    video = Video("a", Recording.of_video(counting_video(tmp_path / "gap.mp4", gap=250)))
    video.gas = {frame: [] for frame in range(100)}
    ends = LabelledClips([video], (288, 288), PAPER, augment=False).ends
    assert [frame for _, frame in ends] == [*range(7, 40), *range(47, 100)]


@pytest.mark.parametrize("seed", range(8))
def test_augmented_boxes_stay_on_the_gas(labelled, seed):
    clips = LabelledClips(read_labelled([labelled], None), (288, 288), PAPER, augment=True)
    batch = clips(np.random.default_rng(seed))
    change = batch.clips[0].std(0)
    x1, y1, x2, y2 = batch.xyxy[0, 0].round().int().tolist()
    y, x = np.unravel_index(torch.nn.functional.avg_pool2d(change[None], 9, 1, 4).argmax().item(), change.shape)
    assert x1 - 4 <= x <= x2 + 4
    assert y1 - 4 <= y <= y2 + 4
    assert batch.present.tolist() == [[True, False, False, False]]


def test_the_published_recipe_is_nine_epochs_with_a_tenth_of_the_rate_from_the_eighth():
    recipe = paper_recipe(None, None, 16_000)
    rate_at = published_sgd(torch.nn.Linear(1, 1), recipe.rate, recipe.steps).rate_at
    assert (recipe.steps, recipe.batch) == (9000, 16)
    assert [rate_at(step) for step in (500, 6999, 7000)] == pytest.approx([0.02, 0.02, 0.002])


@pytest.mark.long
def test_paper_starts_from_imagenet_and_every_weight_learns(labelled):
    manifest = PAPER.model_copy(update={"input_width": 64, "input_height": 64})
    torch.manual_seed(0)
    model = paper(manifest)
    try:
        start_from_imagenet(model, "timm/resnet50.a1_in1k")
    except UserError as error:
        pytest.skip(f"needs huggingface.co: {error}")
    assert model.backbone.stages[3][2].widen[1].running_var.std() > 0
    batch = LabelledClips(read_labelled([labelled], None), (64, 64), manifest, augment=False)(np.random.default_rng(0))
    optimiser, losses = published_sgd(model, 0.002, 9), []
    for step in range(3):
        losses.append(paper_loss(model.train(), batch, self_similar=step == 1)[0])
        if step == 2:
            losses[-1].backward()
        else:
            optimiser.learn(losses[-1], step)
    assert losses[2] < 0.9 * losses[0]
    assert [name for name, weight in model.named_parameters() if not weight.grad.any() and weight.ndim > 1] == []


def test_the_self_similar_loss_spares_some_boxes_and_no_scores(simulated):
    model, batch = load_model(BUNDLED_MODEL)[0], type(simulated)(*(tensor[:24] for tensor in simulated))
    (usual, logits), (spared, same_logits) = (compact_loss(model, batch, on) for on in (False, True))
    assert 0.5 * usual < spared < usual - 0.02
    assert torch.equal(logits, same_logits)


def test_the_bundled_model_tells_fresh_simulated_plumes_from_distractors(simulated):
    scores = clip_scores(judged_pictures(load_model(BUNDLED_MODEL)[0], [simulated]), MANIFEST.threshold)
    assert scores["plumes_over_threshold"] > 0.6
    assert scores["gas_free_clips_over_threshold"] < 0.05


@pytest.mark.long
def test_calibration_undoes_a_distortion_of_the_scores(simulated):
    model = load_model(BUNDLED_MODEL)[0].requires_grad_(False)
    distorted = copy.deepcopy(model)
    distorted.rescale_logits(0.6, 1.0)
    scores = model(simulated.clips[:40])[0].amax(1)
    middling = (scores > 0.2) & (scores < 0.95)
    logits = distorted(simulated.clips[:40])[0].amax(1).logit()
    torch.testing.assert_close(logits[middling], 0.6 * scores[middling].logit() + 1, atol=1e-3, rtol=0)
    calibrate(distorted, judged_pictures(distorted, [simulated]))
    assert middling.sum() > 3
    assert (distorted(simulated.clips[:40])[0].amax(1) - scores)[middling].abs().mean() < 0.1
