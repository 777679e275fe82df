"""The periodogram, from which a frequency gets its trial values."""

import math
from typing import Literal

import numpy as np

_PEAKS = 10
_OVERSAMPLING, _MOST_BINS = 8, 1 << 21
_LONG_PERIODS = np.array([0.5, 1.0, 2.0, 4.0])  # in the range of the data
_TREND_DEGREE = 3
LIKELY_FREQUENCIES = _PEAKS + len(_LONG_PERIODS)

# What oscillates: the mean of normal noise, anything about the response's law, or the density of the times themselves.
Signal = Literal["mean", "law", "density"]


def peak_frequencies(times: np.ndarray, response: np.ndarray, signal: Signal) -> np.ndarray:
    """Return angular frequencies: the highest peaks of the periodogram, some long periods, then the other peaks."""
    distinct = np.unique(times)
    if len(distinct) <= _TREND_DEGREE + 1:
        return np.empty(0)
    span = distinct[-1] - distinct[0]
    # Even times show nothing above Nyquist's frequency. Uneven ones reach further, as their closer pairs allow.
    spacing = max(np.quantile(np.diff(distinct), 0.1), span * _OVERSAMPLING**2 / _MOST_BINS / 4)
    width = spacing / _OVERSAMPLING
    bins = np.round((times - distinct[0]) / width).astype(int)
    length = 1 << math.ceil(math.log2(_OVERSAMPLING * (bins.max() + 1)))
    power = np.zeros(length // (2 * _OVERSAMPLING) + 1)
    for series in _series(2 * (times - distinct[0]) / span - 1, response, signal):
        spectrum = np.fft.rfft(np.bincount(bins, series), length)[: len(power)]
        power = np.fmax(power, np.abs(spectrum) / np.linalg.norm(series))
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    frequencies = 2 * np.pi * peaks[np.argsort(-power[peaks])] / (length * width)
    return np.concatenate([frequencies[:_PEAKS], 2 * np.pi / (span * _LONG_PERIODS), frequencies[_PEAKS:]])


def _series(scaled_times: np.ndarray, response: np.ndarray, signal: Signal) -> list[np.ndarray]:
    """Return the series in which the period may show. Ranks resist outliers, and their sizes show a changing spread."""
    if signal == "density":
        return [np.ones(len(response))]
    trend = np.linalg.qr(np.polynomial.legendre.legvander(scaled_times, _TREND_DEGREE)).Q

    def detrended(values: np.ndarray) -> np.ndarray:
        return values - trend @ (values @ trend)

    if signal == "mean":
        return [detrended(response)]
    _, which, counts = np.unique(response, return_inverse=True, return_counts=True)
    ranks = detrended((counts.cumsum() - counts / 2)[which])
    return [ranks, detrended(np.abs(ranks))]
