from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import differential_evolution as scipy_de
from scipy.optimize import rosen

from small_models import CONFIG
from swintcn.errors import StudyError
from swintcn.keys import digest
from swintcn.planning.study import Study
from swintcn.planning.training_plan import TrainingPlan
from swintcn.search.generations import best_trial, propose, record
from swintcn.search.methods import METHODS, latin_hypercube
from swintcn.search.progress import progress_line
from swintcn.search.space import decode, encode
from swintcn.search.trials import Proposal, Score, Trial
from swintcn.settings import Choices, Range

SEARCH = TrainingPlan(Study({"search": {"population": 6}})).search_recipe("swin_tcn")


def minimise(method, function, dimensions, population, generations, seed):
    rng = np.random.default_rng(seed)
    points = latin_hypercube(population, dimensions, rng)[None]
    losses = np.apply_along_axis(function, 2, points)
    for _ in range(generations):
        new = METHODS[method](points, losses, SEARCH, rng)[None]
        points, losses = np.r_[points, new], np.r_[losses, np.apply_along_axis(function, 2, new)]
    return losses.min()


def sphere(unit):
    return np.square(unit - 0.3).sum()


def rosenbrock(unit):
    return rosen(4 * unit - 2)


def rastrigin(unit):
    x = 10 * unit - 4
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()


@pytest.mark.parametrize("function", [sphere, rosenbrock, rastrigin])
def test_de_keeps_pace_with_scipy_and_beats_random_search(function):
    options = {"strategy": "rand1bin", "popsize": 10, "maxiter": 50, "tol": 0, "polish": False}
    options |= {"mutation": 0.7, "recombination": 0.6, "updating": "deferred"}
    theirs = np.median([scipy_de(function, [(0, 1)] * 3, rng=s, **options).fun for s in range(9)])
    ours, random = (
        np.median([minimise(method, function, 3, 30, 50, seed) for seed in range(9)])
        for method in ("de", "random")
    )
    assert theirs / 4 < ours < 4 * theirs
    assert ours < random / 2


def test_bayesian_optimisation_beats_random_search_at_equal_fits():
    bayes, random = (
        np.median([minimise(method, sphere, 3, 6, 4, seed) for seed in range(3)])
        for method in ("bayes", "random")
    )
    assert bayes < random / 3


def run(search, generations, loss):
    history, fitted = [], []
    for _ in range(generations + 1):
        trials = propose(history, search, fold=0)
        new = [
            replace(trial, score=Score(loss(trial.settings)))
            for trial in trials
            if not trial.repeat
        ]
        history = record(Proposal(trials, history, []), new)
        fitted += [trial.settings for trial in new]
    return history, fitted


@pytest.mark.parametrize("method", METHODS)
def test_no_settings_are_fitted_twice_and_divergence_loses(method):
    space = [Choices("kernel", [3, 5]), Choices("dilation", [1, 2, 4])]
    search = replace(SEARCH, method=method, space=space, population=5)
    history, fitted = run(search, 5, lambda s: None if s["dilation"] == 1 else sum(s.values()))
    assert len(history) == 30
    assert len(fitted) == len(set(map(digest, fitted))) <= 6
    assert best_trial(history).settings == {"kernel": 3, "dilation": 2}
    assert [trial.generation for trial in history] == [n // 5 for n in range(30)]


def test_grid_search_finishes_a_coarse_grid_before_a_finer_one():
    space = [Choices("kernel", [3, 5]), Range("dropout", 0.1, 0.5)]
    search = replace(SEARCH, method="grid", space=space, population=2)
    tried = [tuple(settings.values()) for settings in run(search, 4, lambda _: 1)[1]]
    assert set(tried[:6]) == set(product([3, 5], [0.1, 0.3, 0.5]))
    assert set(tried[6:]) == set(product([3, 5], [0.2, 0.4]))


def test_the_first_candidate_is_the_untuned_setting():
    first = propose([], SEARCH, fold=0)[0].settings
    assert first == {name: getattr(CONFIG.train, name) for name in first}


def test_a_search_where_everything_diverges_says_so():
    with pytest.raises(StudyError, match="Every candidate diverged"):
        best_trial(run(SEARCH, 1, lambda _: None)[0])


@given(st.lists(st.floats(0, 1), min_size=6, max_size=6))
def test_points_decode_within_bounds_and_back(point):
    settings = decode(point, SEARCH.space)
    for axis in SEARCH.space:
        value = settings[axis.name]
        assert (
            value in axis.choices if isinstance(axis, Choices) else axis.low <= value <= axis.high
        )
    assert decode(encode(settings, SEARCH.space), SEARCH.space) == settings


def test_the_time_left_ignores_a_pause():
    history = [Trial(0, 0, [], {}, False, Score(loss)) for loss in (0.9, None)]
    line = progress_line(history, [0, 60, 90000, 90060], generations=12)
    assert line == "3 of 13 generations, best validation loss 0.9000, about 0:10:00 left"
