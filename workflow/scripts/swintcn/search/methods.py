"""Search methods. Each gives the next generation's points from the points and losses so far.

They keep no state and never see the budget, so a search can be resumed or extended exactly.
"""

import warnings
from collections.abc import Callable, Iterator
from itertools import count, islice, product

import numpy as np

from swintcn.search.space import decode
from swintcn.search.trials import SearchRecipe
from swintcn.settings import Axis, Choices

MAX_GP_POINTS = 300
EI_CANDIDATES = 2000

# points: (generations, population, dimensions); losses: (generations, population), inf if diverged.
Method = Callable[[np.ndarray, np.ndarray, SearchRecipe, np.random.Generator], np.ndarray]


def latin_hypercube(population: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    strata = rng.permuted(np.tile(np.arange(population), (dimensions, 1)), axis=1).T
    return (strata + rng.random(strata.shape)) / population


def differential_evolution(
    points: np.ndarray, losses: np.ndarray, search: SearchRecipe, rng: np.random.Generator
) -> np.ndarray:
    """rand/1/bin, the paper's Eq. 3 to 5."""
    _, size, dimensions = points.shape
    # A trial replaces its parent when no worse, so each slot holds its latest best.
    survivor = len(losses) - 1 - losses[::-1].argmin(axis=0)
    parents = points[survivor, np.arange(size)]
    others = [
        rng.choice(np.delete(np.arange(size), slot), 3, replace=False) for slot in range(size)
    ]
    base, first, second = parents[np.transpose(others)]
    mutants = base + search.mutation * (first - second)
    crossed = rng.random(parents.shape) < search.crossover
    crossed[np.arange(size), rng.integers(dimensions, size=size)] = True
    trials = np.where(crossed, mutants, parents)
    return np.where((trials < 0) | (trials > 1), rng.random(trials.shape), trials)


def random_search(
    points: np.ndarray, losses: np.ndarray, search: SearchRecipe, rng: np.random.Generator
) -> np.ndarray:
    return rng.random(points.shape[1:])


def bayesian_optimisation(
    points: np.ndarray, losses: np.ndarray, search: SearchRecipe, rng: np.random.Generator
) -> np.ndarray:
    """Expected improvement under a Gaussian process. To fill a generation, each pick is taken to
    score as predicted, which steers the next one elsewhere."""
    from bayes_opt.acquisition import ExpectedImprovement
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    _, size, dimensions = points.shape
    known, gain = points.reshape(-1, dimensions), -losses.ravel()
    if not np.isfinite(gain).any():
        return random_search(points, losses, search, rng)
    gain = np.maximum(gain, gain[np.isfinite(gain)].min())
    # A Gaussian process costs the cube of its points: keep the best, and a sample of the rest.
    best, rest = np.split(np.argsort(-gain, kind="stable"), [MAX_GP_POINTS // 2])
    kept = np.r_[best, rng.permutation(rest)[: MAX_GP_POINTS // 2]]
    known, gain = known[kept], (gain[kept] - gain.mean()) / (gain.std() or 1)
    smooth = kernels.ConstantKernel() * kernels.Matern(np.full(dimensions, 0.5), (0.05, 20), nu=2.5)
    with warnings.catch_warnings(action="ignore"):  # an idle dimension reaches its bound
        kernel = (
            GaussianProcessRegressor(smooth + kernels.WhiteKernel(0.1)).fit(known, gain).kernel_
        )
    improvement = ExpectedImprovement(xi=0.01)
    for _ in range(size):
        process = GaussianProcessRegressor(kernel.k1, alpha=kernel.k2.noise_level, optimizer=None)
        process.fit(known, gain)
        improvement.y_max = process.predict(known).max()
        pool = rng.random((EI_CANDIDATES, dimensions))
        mean, spread = process.predict(pool, return_std=True)
        pick = improvement.base_acq(mean, np.maximum(spread, 1e-9)).argmax()
        known, gain = np.vstack([known, pool[pick]]), np.r_[gain, mean[pick]]
    return known[-size:]


def grid_search(
    points: np.ndarray, losses: np.ndarray, search: SearchRecipe, rng: np.random.Generator
) -> np.ndarray:
    done, size, _ = points.shape
    grid = _ever_finer_grid(search.space, np.random.default_rng(search.seed))
    return np.array(list(islice(grid, done * size, (done + 1) * size)))


def _ever_finer_grid(space: list[Axis], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Shuffled grids of 1, 3, 5, 9... steps a range, with no repeat until nothing is new."""
    seen: set[tuple[float, ...]] = set()
    for level in count():
        steps = np.linspace(0, 1, 2**level + 1) if level else [0.5]
        axes = [
            (np.arange(len(axis.choices)) + 0.5) / len(axis.choices)
            if isinstance(axis, Choices)
            else steps
            for axis in space
        ]
        grid = {tuple(decode(point, space).values()): point for point in product(*axes)}
        fresh = [point for settings, point in grid.items() if settings not in seen]
        seen |= grid.keys()
        yield from rng.permutation(fresh)
        while not fresh:
            yield np.array(next(iter(grid.values())))


METHODS: dict[str, Method] = {
    "de": differential_evolution,
    "bayes": bayesian_optimisation,
    "grid": grid_search,
    "random": random_search,
}
