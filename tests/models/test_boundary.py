import numpy as np
import pytest
from scipy import integrate, stats

import ebrw
from ebrw.decision.distance import DistanceRule
from ebrw.designs import probabilistic_feedback, twelve_colours

COLOURS = twelve_colours()
POINTS, CATEGORIES = COLOURS[["saturation", "brightness"]], COLOURS["category"]
# Curved categories: a conic that is nearly a line leaves its second, distant branch undetermined.
INNER_OUTER = np.where(COLOURS.index.isin([3, 6, 9]), "A", "B")
each_model = pytest.mark.parametrize("kind", [ebrw.BoundaryWalk, ebrw.BoundaryDistance])


def first_side(model, probes):
    return model.evidence.rates(model.evidence.prepare(probes))[:, 0]


@each_model
@pytest.mark.parametrize("condition", ["4/8", "5/9"])
def test_feedback_makes_no_difference_between_pairs_at_one_distance(kind, condition):
    design = probabilistic_feedback(condition)
    points, correct = design[["saturation", "brightness"]], (design["category"] == "B").to_numpy(int)
    for model in kind(points, design[["A", "B"]]), kind(boundary=design.attrs["boundary"]):
        np.testing.assert_allclose(first_side(model, points), stats.norm.cdf(design["distance"]))
        found = model.distribution(points)
        for measure in found.probability(correct), found.mean_rt():
            pairs = (measure[design["pair"] == pair] for pair in ("probabilistic", "deterministic"))
            np.testing.assert_allclose(*pairs, rtol=1e-12)


@each_model
def test_rt_falls_with_distance_on_both_sides(kind):
    model, distance = kind(boundary={"linear": [2], "constant": -2}), np.linspace(0, 4, 17)
    rt = model.distribution(1 + distance).mean_rt()
    assert (np.diff(rt) < 0).all()
    np.testing.assert_allclose(model.distribution(1 - distance).mean_rt(), rt)


def test_walk_agrees_with_percepts_drawn_one_by_one():
    rng, n, probe = np.random.default_rng(0), 40_000, np.array([0.9, 0.4])
    boundary = {"quadratic": [[1, 0.8], [0, -0.5]], "linear": [0.2, -1], "constant": -0.3}
    position, steps = np.zeros(n), np.zeros(n)
    while (going := np.abs(position) < 3).any():
        x, y = (probe + 0.6 * rng.standard_normal((going.sum(), 2))).T
        position[going] += np.sign(x * x + 0.8 * x * y - 0.5 * y * y + 0.2 * x - y - 0.3)
        steps += going

    def errors(noise):
        walk = ebrw.BoundaryWalk(boundary=boundary, noise=noise).distribution([probe])
        pairs = (position > 0, walk.probability(0)[0]), (steps, walk.mean_rt()[0])
        return [abs(seen.mean() - expected) / stats.sem(seen) for seen, expected in pairs]

    assert max(errors(0.6)) < 3.5 < min(errors(0.4))


@pytest.mark.parametrize(("size", "tolerance"), [(1, 1e-12), (2, 1e-3), (3, 2e-3), (5, 5e-3)])
@pytest.mark.parametrize("noise", [0.2, 1.0])
def test_a_sphere_gives_the_noncentral_chi_square(size, tolerance, noise):
    probes = np.outer(np.linspace(0, 4, 41), np.ones(size)) / size**0.5
    sphere = {"quadratic": -np.eye(size), "linear": np.zeros(size), "constant": 4}
    expected = stats.ncx2.cdf(4 / noise**2, size, (probes**2).sum(axis=1) / noise**2)
    found = first_side(ebrw.BoundaryWalk(boundary=sphere, noise=noise), probes)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def test_tilt_turns_anticlockwise_and_shift_is_in_stimulus_units():
    model = ebrw.BoundaryWalk(boundary={"linear": [3, 0]}, tilt=0.5, shift=2)
    np.testing.assert_allclose(model.evidence.coefficients["linear"], [np.cos(0.5), np.sin(0.5)])
    assert model.evidence.coefficients["constant"] == pytest.approx(-2)


@pytest.mark.parametrize(("form", "categories"), [("linear", CATEGORIES), ("quadratic", INNER_OUTER)])
def test_free_parameters_are_identified_and_follow_the_scale(form, categories):
    model = ebrw.BoundaryWalk(POINTS, categories, boundary=form, shift=0.2)
    source = model.evidence
    assert source.free() == {"noise", "shift", "tilt"}
    assert ((first_side(model.replace(shift=0), POINTS) > 0.5) == (categories == "A")).all()
    start = np.hstack([1.0, 0.2, np.full(np.size(source.tilt), 0.1)])
    sets = np.vstack([start, start + 1e-4 * np.eye(len(start))])
    rates = source.batch_rates(
        source.prepare(POINTS), {"noise": sets[:, :1], "shift": sets[:, 1:2], "tilt": sets[:, 2:]}
    )
    assert np.linalg.cond(rates[1:, :, 0] - rates[0, :, 0]) < 100
    moved = model.replace(tilt=start[2:])
    given = ebrw.BoundaryWalk(boundary=moved.evidence.coefficients)
    larger = ebrw.BoundaryWalk(POINTS * 50 + 7, categories, boundary=form, noise=50, shift=10, tilt=start[2:])
    for found in first_side(given, POINTS), first_side(larger, POINTS * 50 + 7):
        np.testing.assert_allclose(found, rates[0, :, 0], rtol=1e-8)
    for name in "noise", "shift":
        np.testing.assert_allclose(larger.evidence.search_range(name), np.multiply(source.search_range(name), 50))


def test_distance_rule_is_a_gamma_whose_mean_falls_exponentially():
    model = ebrw.BoundaryDistance(None, ["yes", "no"], boundary={"linear": {"x": 1}}, noise=2, slope=0.4, residual=0.2)
    assert model.responses == model.replace(noise=1).responses == ("yes", "no")
    found, law = model.distribution([3.0]), stats.gamma(4, 0.2, 0.5 * np.exp(-0.4 * 1.5) / 4)
    times, error = np.array([0.1, 0.21, 0.5, 80]), stats.norm.cdf(-1.5)
    np.testing.assert_allclose(found.logpdf(times, 1), law.logpdf(times) + np.log(error))
    np.testing.assert_allclose(found.cdf(times, 1), law.cdf(times) * error)
    np.testing.assert_allclose(found.quantile([0.1, 0.9], 0), law.ppf([0.1, 0.9]))
    x = 79.8 / law.args[2]
    missed = found.replace(deadline=80).log_probability(-1)
    np.testing.assert_allclose(missed, np.log(1 + x + x**2 / 2 + x**3 / 6) - x)
    draws = found.sample(50_000, seed=0)
    assert stats.binomtest(int(draws.response.sum()), 50_000, error).pvalue > 1e-3
    assert stats.kstest(draws.rt.ravel(), law.cdf).pvalue > 1e-3
    assert stats.kstest(draws.rt.ravel() * 1.02, law.cdf).pvalue < 1e-6


@pytest.mark.parametrize("shape", ["lognormal", "uniform"])
def test_distance_rule_with_a_varying_residual(shape):
    rule = DistanceRule([4, 1], residual=0.3, residual_sd=0.05, residual_shape=shape)
    times = np.linspace(0, 4, 4001)
    density = rule.pdf(times, 1, conditional=True)
    moments = [integrate.simpson(density * (times - rule.mean_rt(1)) ** k, x=times) for k in range(3)]
    np.testing.assert_allclose(moments, [1, 0, rule.var_rt(1)], atol=1e-7)
    assert rule.cdf(0.6, 1, conditional=True) == pytest.approx(integrate.simpson(density[:601], x=times[:601]))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((), {}, "exemplars and categories"),
        (([0, 1, 2], list("abc")), {}, "two categories"),
        (([-1, 0, 1], list("aba")), {}, "try boundary='quadratic'"),
        ((POINTS, CATEGORIES), {"boundary": "cubic"}, "boundary"),
        ((POINTS, CATEGORIES), {"boundary": {"linear": [1]}}, "linear term"),
        ((POINTS, CATEGORIES), {"boundary": {"liner": [1, 1]}}, "Did you mean"),
        ((POINTS, CATEGORIES), {"tilt": [1, 2]}, "tilt"),
        ((POINTS, CATEGORIES), {"noise": 0}, "noise"),
    ],
)
def test_bad_input_is_explained(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        ebrw.BoundaryWalk(*arguments, **options)
