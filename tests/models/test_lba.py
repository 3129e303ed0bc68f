import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import ebrw
from ebrw.designs import probe_recognition, twelve_colours

RACES = {
    "usual": ([3, 1], {"threshold": [0.2, 0.3], "start_range": 0.25, "drift_sd": 0.3}),
    "three": ([1, 2, 0], {"threshold": [0.1, 0.4, 0.2], "start_range": 0.5, "drift_sd": 0.6}),
    "peaked": ([9, 1], {"threshold": [0.3, 0.05], "start_range": 1e-4, "drift_sd": 0.04}),
    "wide": ([1, 1], {"threshold": [0.02, 0.03], "start_range": 2.0, "drift_sd": 1.5}),
}
each_race = pytest.mark.parametrize(("rates", "settings"), RACES.values(), ids=RACES)


@mpmath.workdps(400)
def textbook_log_density(t, response, rates, threshold, start_range, drift_sd):
    """The usual closed forms for f and F, with digits enough to survive their cancellation."""
    t, a, s, density = mpmath.mpf(t), mpmath.mpf(start_range), mpmath.mpf(drift_sd), 1
    for r, rate in enumerate(rates):
        v, b = mpmath.mpf(rate) / sum(rates), threshold[r] + a
        low, high = (b - a - t * v) / (t * s), (b - t * v) / (t * s)
        heights = mpmath.npdf(low) - mpmath.npdf(high)
        f = (v * (mpmath.ncdf(-low) - mpmath.ncdf(-high)) + s * heights) / a
        finished = 1 + t * s / a * (low * mpmath.ncdf(low) - high * mpmath.ncdf(high) + heights)
        density *= f / mpmath.ncdf(v / s) if r == response else 1 - finished / mpmath.ncdf(v / s)
    return float(mpmath.log(density))


def area(function, low, high):
    """A composite Gauss rule in log time."""
    edges = np.linspace(np.log(low), np.log(high), 3001)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    times = np.exp(edges[:-1, None] + (nodes + 1) / 2 * (edges[1] - edges[0]))
    return (function(times) * times * weights).sum() * (edges[1] - edges[0]) / 2


def misfit(lba, rt, response):
    """The p-value of trials binned at the model's own deciles."""
    counts, expected = [], []
    for r in range(lba.response_count):
        edges = lba.quantile(np.linspace(0.1, 0.9, 9), r)
        counts.append(np.bincount(np.searchsorted(edges, rt[response == r]), minlength=10))
        expected.append(np.full(10, len(rt) * lba.probability(r) / 10))
    return stats.chisquare(np.concatenate(counts), np.concatenate(expected)).pvalue


@each_race
def test_density_matches_high_precision_in_both_tails(rates, settings):
    times = np.geomspace(1e-3, 1e6, 19)
    for r in range(len(rates)):
        expected = [textbook_log_density(t, r, rates, **settings) for t in times]
        np.testing.assert_allclose(ebrw.LBA(rates, **settings).logpdf(times, r), expected, rtol=1e-11, atol=1e-9)


@each_race
def test_probabilities_cdf_and_mean_are_the_integrals_of_the_density(rates, settings):
    lba = ebrw.LBA(rates, **settings)
    assert lba.probability(np.arange(len(rates))).sum() == pytest.approx(1, abs=1e-11)
    for r in range(len(rates)):
        mean = area(lambda t, r=r: t * lba.pdf(t, r, conditional=True), 1e-4, 1e12)
        assert lba.mean_rt(r) == pytest.approx(mean, rel=1e-8)
        soonest = settings["threshold"][r] / (1 + 15 * settings["drift_sd"])
        for end in soonest, soonest * 1.4, soonest * 2, mean, 30:
            expected = area(lambda t, r=r: lba.pdf(t, r), soonest / 2, end)
            assert lba.cdf(end, r) == pytest.approx(expected, rel=1e-8, abs=0)


def test_variance_is_infinite_for_two_responses_only():
    two, three = ebrw.LBA([3, 1]), ebrw.LBA([3, 1, 2])
    assert two.var_rt() == two.var_rt(0) == np.inf
    assert two.logpdf(1e7, 0) - two.logpdf(1e6, 0) == pytest.approx(-3 * np.log(10), abs=1e-4)
    assert 0 < two.replace(deadline=2).var_rt(0) < 1
    expected = area(lambda t: (t - three.mean_rt(1)) ** 2 * three.pdf(t, 1, conditional=True), 1e-3, 1e12)
    assert three.var_rt(1) == pytest.approx(expected, rel=1e-8)
    assert two.summarize(1000, seed=0).counts.sum() == 1000


@pytest.mark.parametrize("name", ["usual", "three", "wide"])
def test_closed_form_agrees_with_simulation(name):
    (rates, settings), rng, n = RACES[name], np.random.default_rng(1), 200_000
    lba, sd, shares = ebrw.LBA(rates, **settings), settings["drift_sd"], np.divide(rates, sum(rates))
    drifts = stats.truncnorm(-shares / sd, np.inf, shares, sd).rvs((n, len(rates)), rng)
    times = (settings["threshold"] + rng.uniform(0, settings["start_range"], drifts.shape)) / drifts
    draws = lba.sample(n, seed=1)
    for trials in (times.min(axis=1), times.argmin(axis=1)), (draws.rt, draws.response):
        assert misfit(lba, *trials) > 1e-3
        assert misfit(lba.replace(drift_sd=sd * 1.1), *trials) < 1e-6


@each_race
@pytest.mark.parametrize(("shape", "sd"), [("lognormal", 0.01), ("lognormal", 0.2), ("uniform", 0.05)])
def test_varying_residual_is_the_convolution(rates, settings, shape, sd):
    bare = ebrw.LBA(rates, **settings)
    lba = bare.replace(residual=0.3, residual_sd=sd, residual_shape=shape)
    scale = np.sqrt(np.log1p((sd / 0.3) ** 2))
    law = stats.lognorm(scale, scale=0.3 * np.exp(-(scale**2) / 2))
    law = stats.uniform(0.3 - sd * 3**0.5, sd * 12**0.5) if shape == "uniform" else law
    for rt in 0.36, 0.5, 0.9, 5.0:
        low, high = max(rt - law.isf(1e-200), 1e-4), rt - law.ppf(1e-200)
        for name in "pdf", "cdf":
            expected = area(lambda t, rt=rt, name=name: getattr(bare, name)(t, 1) * law.pdf(rt - t), low, high)
            assert getattr(lba, name)(rt, 1) == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_peaked_density_gains_no_mass_from_the_residual():
    lba = ebrw.LBA([9, 1], threshold=0.05, start_range=0, drift_sd=0.03, residual=0.3, residual_sd=0.004)
    times = np.linspace(0.3, 0.45, 601)
    assert integrate.trapezoid(lba.pdf(times, 0), times) == pytest.approx(1, abs=1e-8)


def test_no_start_range_is_the_limit_of_a_small_one():
    times = [0.1, 0.4, 3.0]
    expected = [textbook_log_density(t, 1, [3, 1], [0.2, 0.2], 1e-14, 0.25) for t in times]
    np.testing.assert_allclose(ebrw.LBA([3, 1], start_range=0).logpdf(times, 1), expected, atol=1e-10)
    assert ebrw.LBA([3, 1], residual=0.3).logpdf([0.1, 0.3], 0).tolist() == [-np.inf] * 2


def test_models_drive_it_by_their_shares_of_evidence():
    colours = twelve_colours()
    points = colours[["saturation", "brightness"]]
    for probes, model, matching in [
        (points, ebrw.EBRW(points, colours["category"], rule=ebrw.LBA), ebrw.GCM(points, colours["category"])),
        (probe_recognition(), ebrw.Recognition(rule=ebrw.LBA), ebrw.GCMRecognition()),
    ]:
        shares = matching.distribution(probes).probability(0)
        first, second = model.responses
        found = model.replace(threshold={second: 0.3, first: 0.1}).distribution(probes)
        for at, share in enumerate(shares):
            alone = ebrw.LBA([share, 1 - share], threshold=[0.1, 0.3])
            assert found.cdf(0.5, 1)[at] == pytest.approx(alone.cdf(0.5, 1), rel=1e-9)


@pytest.mark.parametrize("bad", [{"threshold": 0}, {"threshold": [1, 2, 3]}, {"start_range": -1}, {"drift_sd": 0}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        ebrw.LBA([1, 2], **bad)
