"""How often each kind of interval holds the truth. Giving no interval claims nothing, so it is never a miss."""

import numpy as np
import pytest
from scipy import stats

from sparring.evaluate import statistics
from sparring.evaluate.formatting import show
from sparring.evaluate.statistics import Estimate

TRIALS = 1000
SHAPES = {"normal": stats.norm(), "flat": stats.uniform(), "skewed": stats.expon(), "long-tailed": stats.lognorm(1)}


def coverage(estimates, truth):
    return np.mean([not interval or interval[0] <= truth <= interval[1] for _, interval in estimates])


def samples(shape, size, seed=0):
    return SHAPES[shape].rvs((TRIALS, size), random_state=seed)


def middle_of(shape):
    return SHAPES[shape].ppf(np.linspace(0.25, 0.75, 1001)).mean()


@pytest.mark.parametrize("wins", [0, 4, 37, 50])
def test_a_rates_interval_is_wilsons_unless_there_are_few_hits_or_misses(wins):
    expected = stats.binomtest(wins, 50).proportion_ci(method="wilson")
    assert statistics.rate(np.arange(50) < wins).interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize("size", [1, 2, 3, 5, 10, 30, 100, 1000])
def test_a_rate_is_covered_however_rare(size):
    hits, rates = np.arange(size + 1)[:, None], np.geomspace(1e-5, 0.5, 200)
    rates = np.concatenate([rates, 1 - rates])
    low, high = np.array([statistics.rate(np.arange(size) < count).interval for count in hits]).T[..., None]
    covered = (stats.binom.pmf(hits, size, rates) * ((low <= rates) & (rates <= high))).sum(axis=0)
    assert covered.min() > 0.91 and covered.mean() > 0.95


def test_a_symmetric_samples_interval_is_students():
    values = np.array([3.0, 9, 6, 1, 11])
    assert statistics.mean(values).interval == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize("values", [[3.0], [15.0] * 100, [0.1 + 0.2, 0.3], [0.0, 1e-16]])
def test_equal_values_get_no_interval(values):
    assert statistics.mean(np.array(values)).interval is None
    assert statistics.interquartile_mean(np.array(values)).interval is None


@pytest.mark.parametrize("size", [2, 3, 5, 10, 100])
@pytest.mark.parametrize(("shape", "least"), [("normal", 0.93), ("flat", 0.91), ("skewed", 0.89)])
def test_a_mean_over_seeds_or_episodes_is_covered(shape, least, size):
    assert least < coverage(map(statistics.mean, samples(shape, size)), SHAPES[shape].mean()) < 0.98


@pytest.mark.parametrize(("size", "least"), [(5, 0.84), (30, 0.91), (100, 0.93)])
def test_a_long_tailed_mean_is_covered_as_the_manual_says(size, least):
    assert coverage(map(statistics.mean, samples("long-tailed", size)), SHAPES["long-tailed"].mean()) > least


@pytest.mark.parametrize("size", [10, 100, 1000])
@pytest.mark.parametrize("risk", [0.002, 0.02, 0.04, 0.3])
def test_a_mean_or_a_gap_that_a_rare_loss_decides_is_covered(risk, size):
    losses = np.arange(size + 1)
    estimates = [statistics.mean(np.where(np.arange(size) < count, -500.0, 10.0)) for count in losses]
    holds = [coverage([estimate], 10 - 510 * risk) for estimate in estimates]
    assert stats.binom.pmf(losses, size, risk) @ holds > 0.94


@pytest.mark.parametrize("size", [5, 30, 300])
@pytest.mark.parametrize(("gains", "losses"), [(0.01, 0.0), (0.03, 0.01), (0.2, 0.1), (0.5, 0.5), (0.9, 0.02)])
def test_paired_differences_are_covered(gains, losses, size):
    luck = np.random.default_rng(0).random((TRIALS, size))
    ours, theirs = luck < gains, luck > 1 - losses
    assert coverage(map(statistics.rate_difference, ours, theirs), gains - losses) > 0.92
    assert coverage(map(statistics.mean, 500.0 * ours - 500.0 * theirs), 500 * (gains - losses)) > 0.92


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 10])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_groups_interquartile_mean_is_covered(shape, seeds):
    assert 0.9 < coverage(map(statistics.interquartile_mean, samples(shape, seeds)), middle_of(shape)) < 0.98


def test_a_groups_interval_allows_for_the_luck_of_the_episodes_that_its_runs_share():
    random = np.random.default_rng(0)
    scores = random.normal(size=(TRIALS, 1, 50)) + random.normal(scale=0.01, size=(TRIALS, 3, 1))
    alone = [statistics.interquartile_mean(runs.mean(1)) for runs in scores]
    shared = [statistics.interquartile_mean(runs.mean(1), statistics.mean(runs.mean(0))) for runs in scores]
    assert coverage(alone, 0) < 0.5 and 0.93 < coverage(shared, 0) < 0.98


@pytest.mark.parametrize(("seeds", "rivals"), [(2, 2), (3, 3), (2, 10), (10, 10), (3, 1)])
@pytest.mark.parametrize(("shape", "lead", "spread"), [("normal", 0, 1), ("normal", 2, 0.1), ("skewed", 0.5, 3)])
def test_the_chance_of_improvement_is_covered(shape, lead, spread, seeds, rivals):
    ours, law = samples(shape, seeds) + lead, SHAPES[shape]
    theirs = spread * samples(shape, rivals, seed=1) if rivals > 1 else np.ones((TRIALS, 1))
    marks = spread * law.ppf(np.linspace(0.0005, 0.9995, 1000)) if rivals > 1 else 1
    assert coverage(map(statistics.improvement, ours, theirs), np.mean(law.sf(marks - lead))) > 0.92


@pytest.mark.parametrize(
    ("estimate", "style", "text"),
    [
        (Estimate(1000.0, (999.8, 1000.2)), ",.0f", "1,000.0 [999.8, 1,000.2]"),
        (Estimate(100.0, (99.996, 100.0)), ".1f", "100.000 [99.996, 100.000]"),
        (Estimate(0.0, (-0.01, 0.01)), "+.1f", "+0.00 [-0.01, +0.01]"),
        (Estimate(15.0, None), ".1f", "15.0"),
    ],
)
def test_rounding_never_hides_an_intervals_width(estimate, style, text):
    assert show(estimate, style) == text
