import numpy as np
import pytest
from scipy.fft import dct

from affetto.audio import Sound
from affetto.config import parse
from affetto.errors import UserError
from affetto.features.mfcc import Mfcc

RAW = {"kind": "mfcc", "trim": False, "level": False}
BADR = {**RAW, "rate": 44100, "window": 2048, "hop": 512, "bands": 128, "coefficients": 13}


def tone(hertz, seconds=0.5, rate=16000, gain=0.3):
    times = np.arange(round(seconds * rate)) / rate
    return Sound((gain * np.sin(2 * np.pi * hertz * times)).astype(np.float32), rate)


@pytest.mark.parametrize("seconds", [0.001, 1, 2.81, 5])
def test_any_clip_gives_the_papers_242_frames(seconds):
    [frames] = Mfcc(**BADR, output="mean", frames=242).extract([tone(200, seconds)])
    assert frames.shape == (242, 1) and frames.dtype == np.float32 and np.isfinite(frames).all()


def test_coefficients_are_the_cosine_transform_of_log_mel_and_mean_is_their_mean():
    mel, coefficients, mean = (
        Mfcc(**BADR, output=output).extract([tone(440)])[0]
        for output in ("log-mel", "coefficients", "mean")
    )
    np.testing.assert_allclose(coefficients, dct(mel, norm="ortho")[:, :13], atol=1e-2)
    np.testing.assert_allclose(mean[:, 0], coefficients.mean(axis=1), atol=1e-2)


def test_pre_emphasis_has_the_gain_of_its_filter():
    plain, emphasised = (
        Mfcc(**RAW, output="log-mel", pre_emphasis=share).extract([tone(1000)])[0][20].max()
        for share in (0, 0.97)
    )
    gain = 20 * np.log10(abs(1 - 0.97 * np.exp(2j * np.pi * 1000 / 16000)))
    assert emphasised - plain == pytest.approx(gain, abs=0.05)


def test_a_clips_features_depend_on_neither_its_batch_nor_its_gain():
    mfcc, quiet = Mfcc(kind="mfcc"), tone(300, gain=0.01)
    [alone] = mfcc.extract([quiet])
    loud, together = mfcc.extract([tone(300, gain=0.9), quiet])
    assert np.array_equal(alone, together)
    np.testing.assert_allclose(alone, loud, atol=0.05)


def test_more_coefficients_than_bands_are_refused():
    with pytest.raises(UserError, match="20 bands cannot give 40"):
        parse(Mfcc, {"kind": "mfcc", "bands": 20}, "features.mfcc")
