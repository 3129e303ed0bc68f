import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import ebrw

az = pytest.importorskip("arviz")
bayes = pytest.importorskip("ebrw.bayes")
Hierarchy = pytest.importorskip("ebrw.bayes.hierarchy").Hierarchy

STIMULI = np.array([[0, 0], [0.4, 1], [1, 0.3], [1.2, 1.1]])
MODEL = ebrw.EBRW(STIMULI, list("AABB"), step_time=0.2, time_scale=0.08, residual=0.3, residual_sd=0.05)
MODEL = MODEL.replace(contaminant=0.01, contaminant_max=9)
PEOPLE = {"di": ("young", 1.7), "al": ("old", 0.7), "cy": ("young", 1.5), "bo": ("old", 0.9)}
RESIDUALS = {"di": 0.25, "al": 0.35, "cy": 0.35, "bo": 0.25}
QUICK = {"cores": 1, "chains": 2, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::ebrw.bayes.SamplingWarning")


def simulated(repeats):
    tables = [
        MODEL.replace(sensitivity=value, residual=RESIDUALS[name])
        .simulate(STIMULI, repeats, seed=seed)
        .assign(participant=name, age=age)
        for seed, (name, (age, value)) in enumerate(PEOPLE.items())
    ]
    return pd.concat(tables).sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="module")
def posterior():
    choices = {"fixed": ["residual_sd", "step_time"]}
    return Hierarchy.of(MODEL, simulated(8), STIMULI, choices, "age", {}, [2, 3], 0, 1).posterior


def test_gradient_of_the_whole_posterior(posterior):
    position = np.random.default_rng(0).normal(size=(1, posterior.size))
    steps = 1e-4 * np.eye(posterior.size)
    expected = [(posterior(position + step)[0][0] - posterior(position - step)[0][0]) / 2e-4 for step in steps]
    assert posterior(position)[1][0] == pytest.approx(expected, abs=2e-3)
    assert posterior(position * 1.02)[1][0] != pytest.approx(expected, abs=2e-3)


def test_the_change_of_variables_leaves_the_stated_model(posterior):
    """The density is the sum over everyone's thresholds of priors, likelihood and a numerical Jacobian."""
    priors, group, everyone = posterior.priors, np.array([0, 0, 1, 1]), np.arange(4)

    def stated(position, jacobian=1):
        moves = np.vstack([np.zeros(len(position)), 1e-6 * np.eye(len(position))])
        states, terms = [posterior.state(position + move) for move in moves], []
        for options in np.ndindex(2, 2, 2, 2):
            flat = np.array([[*np.log(s.between), *s.means.flat, *s.values[everyone, options].flat] for s in states])
            between = states[0].between
            means = states[0].means
            values = states[0].values[everyone, options]
            terms.append(
                jacobian * np.linalg.slogdet((flat[1:] - flat[0]) / 1e-6)[1]
                + stats.norm.logpdf(np.log(between), np.log(priors.between), 0.75).sum()
                + stats.norm.logpdf(means.mean(axis=0), priors.centre, np.hypot(priors.sd, priors.contrast / 2)).sum()
                + stats.norm.logpdf(means[1] - means[0], 0, priors.contrast).sum()
                + stats.norm.logpdf(values, means[group], between).sum()
                + sum(posterior.densities[at][options[at]].evaluate(values[at])[0] for at in everyone)
            )
        return logsumexp(terms)

    one, other = np.random.default_rng(1).normal(size=(2, posterior.size))
    found = (posterior(one[None])[0] - posterior(other[None])[0])[0]
    assert found == pytest.approx(stated(one) - stated(other), abs=1e-3)
    assert found != pytest.approx(stated(one, 0) - stated(other, 0), abs=1e-3)


@pytest.fixture(scope="module")
def run():
    trials = simulated(100)
    trials.loc[3, "rt"] = np.nan
    priors = {"sensitivity": bayes.Prior(median=2, between=0.1)}
    options = {"group": "age", "priors": priors, "fixed": ["residual_sd", "step_time", "weights", "threshold"]}
    with pytest.warns(UserWarning, match="1 with no RT"):
        data = bayes.sample(MODEL, trials, STIMULI, **options, draws=120, tune=80, thin=2, **QUICK)
    return trials.drop(index=3), data


def test_parameters_and_contrast_are_recovered_with_their_labels(run):
    posterior, constants = run[1]["posterior"], run[1]["constant_data"]
    for name, (age, truth) in PEOPLE.items():
        draws = posterior["sensitivity"].sel(participant=name)
        assert abs(draws.mean() - truth) < 4 * draws.std() < 0.8
        assert constants["member_of"].sel(participant=name) == age
    contrast = posterior["sensitivity_contrast"].sel(contrast="young - old")
    medians = posterior["sensitivity_population"]
    assert abs(contrast.mean() - np.log(2)) < 3 * contrast.std()
    assert contrast.quantile(0.025) > 0
    assert contrast.values == pytest.approx(np.log(medians.sel(group="young") / medians.sel(group="old")).values)
    none = posterior["residual_contrast"]
    assert abs(none.mean()) < 3 * none.std()
    assert float(constants["prior_median"].sel(quantity="sensitivity")) == pytest.approx(2)
    assert bayes.diagnose(run[1]).steps_per_draw < 20


def test_pointwise_likelihoods_are_those_of_the_reported_parameters(run):
    trials, data = run
    logs = data["log_likelihood"]["response_and_rt"].sel(chain=1, draw=6)
    assert logs["trial"].values.tolist() == trials.index.tolist()
    for name, own in trials.groupby("participant"):
        drawn = data["posterior"].sel(chain=1, draw=6, participant=name)
        names = "sensitivity", "residual", "time_scale"
        model = MODEL.replace(**{name: drawn[name].values.tolist() for name in names})
        assert logs.sel(trial=own.index).values == pytest.approx(model.log_likelihood(own, STIMULI, pointwise=True))
    loo = az.loo(data)  # it falls short of the mean score by about half the number of parameters, 12
    expected = data["log_likelihood"]["response_and_rt"].sum("trial")
    assert float(loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(float(expected.mean()), abs=12)


def test_predictions_follow_each_trials_participant_and_probe(run):
    trials, data = run
    assert data["observed_data"]["rt"].values == pytest.approx(trials["rt"].to_numpy())
    cells = [trials["participant"], trials["probe"]]
    for name in "rt", "response":
        predicted = data["posterior_predictive"][name].values.reshape(-1, len(trials))
        means = pd.DataFrame(predicted.T, trials.index).groupby(cells).mean()
        seen = pd.Series(data["observed_data"][name].values, trials.index).groupby(cells).mean()
        limit = stats.chi2.isf(1e-4, len(seen))
        assert ((seen - means.mean(axis=1)) ** 2 / means.var(axis=1)).sum() < limit
        assert ((seen.to_numpy()[::-1] - means.mean(axis=1)) ** 2 / means.var(axis=1)).sum() > limit


def test_diagnosis_finds_a_chain_that_disagrees(run):
    data = {"posterior": run[1]["posterior"]["residual"].copy().to_dataset(), "sample_stats": run[1]["sample_stats"]}
    assert bayes.diagnose(data).r_hat < 1.1
    data["posterior"]["residual"][0, :, 2] += 0.1
    diagnosis = bayes.diagnose(data)
    assert (diagnosis.r_hat > 1.5, diagnosis.r_hat_at) == (True, "residual[cy]")
    assert "R-hat is not under 1.01" in str(diagnosis)


def test_choices_with_summed_thresholds_and_a_condition():
    trials = simulated(10).drop(columns="rt").assign(half=lambda table: table.index % 2)
    options = {"thresholds": [1, 2], "vary": {"sensitivity": "half"}, "draws": 15, "tune": 15}
    with pytest.warns(bayes.SamplingWarning, match="Divergences: "):
        data = bayes.sample(MODEL, trials, STIMULI, **options, **QUICK)
    assert data["posterior"]["sensitivity"].dims == ("chain", "draw", "participant", "sensitivity_level")
    assert data["posterior"]["weights"].sum("weights_element").values == pytest.approx(1)
    assert np.unique(data["posterior"]["threshold"]).tolist() == [1, 2]
    assert list(data["posterior_predictive"].data_vars) == ["response"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"participant": 1}, {}, "two people or more"),
        ({"age": "old"}, {"group": "age"}, "two groups or more"),
        ({}, {"group": "probe"}, "use `vary`"),
        ({}, {"vary": {"sensitivity": "age"}}, "use `group`"),
        ({"count": 2}, {}, "a row per trial"),
        ({}, {"priors": {"time_scale": bayes.Prior(sd=1)}}, "Valid: .*decision_time"),
        ({}, {"priors": {"race_share": bayes.Prior(median=2)}}, "prior median of race_share"),
        ({}, {"priors": {"residual": 0.3}}, "must be an ebrw.bayes.Prior"),
        ({}, {"thresholds": [2, 3], "fixed": "threshold"}, "cannot also be fixed"),
        ({}, {"draws": 0}, "draws must be"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ValueError, match=message):
        bayes.sample(MODEL, simulated(2).assign(**change), STIMULI, **options)


def test_the_result_can_be_saved(run, tmp_path):
    run[1].to_netcdf(str(tmp_path / "run.nc"))
    assert bayes.diagnose(az.from_netcdf(tmp_path / "run.nc")) == bayes.diagnose(run[1])


def test_holding_uncertain_thresholds_gives_a_warning():
    trials = simulated(8).query("age == 'old'")
    choices = {"fixed": ["residual_sd", "step_time", "weights"], "equal": "threshold"}
    with pytest.warns(UserWarning, match="thresholds of participants .* uncertain"):
        densities = Hierarchy.of(MODEL, trials, STIMULI, choices, None, {}, None, 0, 1).posterior.densities
    assert all(only.slots[-1].value[0] in range(1, 11) for (only,) in densities)
