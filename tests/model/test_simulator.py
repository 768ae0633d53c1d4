import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.simulator.clips import labelled_clip
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.radiometry import Band, Exposure, seen_through_gas
from plumewatch.simulator.video import EXTRAS, CameraFault, FaultKind, Scenario, SimulatedCamera


def test_band_radiances_follow_plancks_law():
    # Blackbody tables at 300 K: 1.28% of the power lies in 3-5 µm, and 26.3% in 8-12 µm.
    assert Band.LWIR.radiance(300) / Band.MWIR.radiance(300) == pytest.approx(26.3 / 1.28, rel=0.02)


@pytest.mark.parametrize("band", Band)
def test_temperature_and_grey_level_convert_both_ways(band):
    exposure = Exposure(band, 280, 310)
    assert (exposure.level(280), exposure.level(310)) == (0, pytest.approx(255))
    assert exposure.kelvin(exposure.level(291.3)) == pytest.approx(291.3, abs=0.02)


def test_gas_is_dark_bright_or_invisible_by_its_temperature():
    seen = seen_through_gas(np.array([200.0, 100, 20]), 100, np.full(3, np.log(2)))
    assert seen == pytest.approx([150, 100, 60])


@pytest.mark.parametrize("bright", [False, True])
def test_a_leak_shows_only_while_it_is_open(bright):
    leaking = SimulatedCamera(Scenario(5, leak_from_s=2, leak_to_s=6, bright=bright, distractors=False))
    quiet = SimulatedCamera(Scenario(5, distractors=False))
    before, during, after = (leaking(t).astype(int) - quiet(t) for t in (1, 4, 7))
    assert not before.any()
    assert not after.any()
    assert (during if bright else -during).max() > 10


def test_faults_freeze_blank_and_step_the_picture():
    faults = CameraFault(FaultKind.SHUTTER, 1, 2), CameraFault(FaultKind.BLANK, 3, 4)
    camera = SimulatedCamera(Scenario(5, faults=faults, distractors=False))
    live, held, stepped, blank = (camera(t) for t in (0.9, 1.5, 2, 3.5))
    assert (held == live).all()
    assert stepped.mean() - live.mean() == pytest.approx(6, abs=0.2)
    assert np.ptp(blank) == 0


@given(st.integers(0, 2**32))
def test_training_clips_are_seeded_grey_levels_with_visible_plumes(seed):
    clip, again = (
        labelled_clip(np.random.default_rng(seed), (96, 128), Manifest.read(BUNDLED_MODEL), Footage()) for _ in range(2)
    )
    assert clip.frames.shape == (8, 96, 128)
    assert (clip.frames == again.frames).all()
    # Steadying overshoots a little at sharp edges.
    assert -64 <= clip.frames.min() <= clip.frames.max() <= 320
    assert all(clip.frames.std(0)[leak.mask].max() > 0.1 for leak in clip.leaks)


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_adds_change_over_time(extra):
    plain, busy = (SimulatedCamera(Scenario(4, distractors=False, extras=extras)) for extras in ((), (extra,)))
    added = np.array([busy(t).astype(int) - plain(t) for t in range(0, 40, 4)])
    assert np.ptp(added, axis=0).max() >= 2


def test_the_gas_box_holds_the_gas_while_the_camera_pans():
    leaking, quiet = (
        SimulatedCamera(Scenario(5, leak_from_s=start, distractors=False, extras=("pan",))) for start in (0, 99)
    )
    x1, y1, x2, y2 = leaking.gas_box(14)
    gas = np.abs(leaking(14).astype(int) - quiet(14))
    assert gas[y1:y2, x1:x2].sum() > 0.85 * gas.sum()
    assert quiet.gas_box(14) is None
