"""Local search for a cheaper tree than any that is grown greedily.

Chains of simulated annealing start from the other methods' trees, on a sample. The best of them go
on, and the winners are polished on all the rows. The result is the best tree seen, starts included.
"""

import math
from dataclasses import replace

import numpy as np

from gpuclust.backends.threads import in_parallel
from gpuclust.explainable.builders.best_first import row_columns
from gpuclust.explainable.builders.tree_builder import TreeBuilder, largest_on_the_left
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.scorings.greedy import DEPTH_FACTOR, grow_greedy, grow_shallow
from gpuclust.explainable.scorings.imm import grow_emn, grow_imm
from gpuclust.explainable.scorings.splitting import grow_bisect, grow_exkmc
from gpuclust.explainable.search.binned_sample import BinnedSample
from gpuclust.explainable.search.moves import anneal
from gpuclust.explainable.search.polish import Polisher, ScoredTree
from gpuclust.progress import Progress

WORK = 1e10  # at effort 1, in steps of about one addition to a histogram
MOVES_PER_LEAF = 2000  # at effort 1, which is what ends the search of a small problem
# Each round has an equal part of the work: its chains, and their first and last temperatures.
ROUNDS = ((8, 0.12, 0.06), (4, 0.06, 0.03), (2, 0.03, 0.0))
MOST_SWEEPS = 8
BISECT_WORK = 2e10  # rows times features squared, at effort 1


def grow_search(task: TreeProblem) -> TreeBuilder:
    k, starts = len(task.centers), []
    if task.max_leaves >= k:
        starts += [grow_imm(task), grow_emn(task), grow_greedy(task)]
        for factor in sorted({DEPTH_FACTOR, task.depth_factor or DEPTH_FACTOR}):
            starts.append(grow_shallow(replace(task, depth_factor=factor)))
    starts.append(grow_exkmc(task))
    if _can_bisect(task):
        starts.append(grow_bisect(replace(task, max_leaves=min(k, task.max_leaves))))
    unit_cost = task.sample.cost(task.nearest, task.centers) / task.sample.host_weights.sum()
    return improve(task, starts, True, (task.depth_factor or 0.0) * unit_cost)


def improve(
    task: TreeProblem, starts: list[TreeBuilder], moves_centers: bool, per_condition: float
) -> TreeBuilder:
    """`per_condition` is what a unit of weight pays for each condition of its explanation."""
    polisher = Polisher(task, moves_centers, per_condition)
    has_own_labels = moves_centers and task.max_leaves <= len(task.centers)

    def rank(judged: ScoredTree) -> tuple[int, float]:
        # Where conditions have a price, fewer leaves could pay; the leaves asked for come first.
        n_leaves = judged.tree.feature.count(-1) if per_condition and has_own_labels else 0
        return -n_leaves, judged.value

    found = sorted(map(polisher.judge, starts), key=rank)
    if found[0].value > 0 and task.max_leaves > 1:
        annealed = _annealed(task, BinnedSample(task, moves_centers, per_condition), found)
        columns = row_columns(task.sample.backend, task.cut_rows)
        for judged in [*map(polisher.judge, annealed), found[0]]:
            is_short = judged.tree.feature.count(-1) < task.max_leaves
            if has_own_labels and is_short and _can_bisect(task):
                judged = polisher.judge(grow_bisect(task, judged.tree.pruned()))
            for _ in range(MOST_SWEEPS):
                last, judged = judged, min(judged, polisher.sweep(judged, columns), key=rank)
                if judged.value >= last.value * (1 - 1e-5):
                    break
            found.append(judged)
    best = found[0]
    for judged in found:
        # A gain within rounding would differ between the backends.
        if rank(judged._replace(value=judged.value * (1 + 1e-12))) < rank(best):
            best = judged
    tree = best.tree.without_idle_cuts()
    below = largest_on_the_left(task.sample.backend, task.cut_rows, tree.flat())
    tree.threshold = np.where(np.array(tree.feature) < 0, 0, below).tolist()
    return tree


def _can_bisect(task: TreeProblem) -> bool:
    """Its work grows with the square of the features, and on wide data would dwarf all the rest."""
    per_row = task.sample.X.shape[1] * len(task.features)
    return per_row <= 2**16 or per_row * len(task.sample.X) <= BISECT_WORK * max(task.effort, 1)


def _annealed(
    task: TreeProblem, coarse: BinnedSample, starts: list[ScoredTree]
) -> list[TreeBuilder]:
    problem = coarse.problem
    if not problem.codes.size or not problem.values.size or not task.effort:
        return []
    chains = [(0.0, coarse.table(start.tree), coarse.centers) for start in starts]
    # A greater effort goes in more steps, so that Ctrl-C never waits long.
    n_steps = math.ceil(task.effort)

    def run(start: int, stop: int, seeds: np.ndarray, heat: np.ndarray) -> None:
        share = task.effort / (n_steps * len(ROUNDS) * len(seeds))
        limits = WORK * share, MOVES_PER_LEAF * problem.max_leaves * share
        for place in range(start, stop):
            nodes, centers = chains[place][1].copy(), chains[place][2].copy()
            cost = anneal(problem, nodes, centers, seeds[place], *limits, (heat[0], heat[1]))
            chains[place] = cost, nodes, centers

    with Progress("search", n_steps * len(ROUNDS), "rounds") as progress:
        for count, hottest, coolest in ROUNDS:
            chains = [chains[place % len(chains)] for place in range(count)]
            heats = np.linspace(hottest, coolest, n_steps + 1)
            for step in range(n_steps):
                seeds = task.random.randint(2**62, size=count, dtype=np.int64)
                in_parallel(run, count, WORK, seeds, heats[step : step + 2])
                progress.advance()
            chains.sort(key=lambda chain: chain[0])
    return [coarse.sapling(nodes) for _, nodes, _ in chains]
