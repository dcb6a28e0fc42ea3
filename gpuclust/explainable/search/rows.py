"""The rows of the sample in a chain's tree: where they go, and what they cost there."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.jit import inlined, pasted, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.state import (
    BEGIN,
    BIN,
    END,
    FEATURE,
    LABEL,
    LEFT,
    N_CONDITIONS,
    OCTET,
    RIGHT,
    Chain,
    SearchProblem,
    count_work,
)


@inlined
def distance(problem: SearchProblem, chain: Chain, row: Scalar, label: Scalar) -> Scalar:
    """Return a row's L1 distance to a centre for k-medians, or else its squared distance."""
    values, width, total = (
        problem.values,
        problem.values.shape[1],
        simd.filled_octet(problem.values, 0),
    )
    for channel in range(0, width, OCTET):
        point = simd.load_octet(values, np.int64(row) * width + channel)
        center = simd.load_octet(chain.centers, np.int64(label) * width + channel)
        if len(problem.value_codes):
            total = total + simd.separation(point, center)
        else:
            total = simd.multiply_add(point - center, point - center, total)
    return simd.lane_sum(total)


@inlined
def cost_at(problem: SearchProblem, chain: Chain, row: Scalar, leaf: Scalar) -> Scalar:
    """Return a row's weighted cost at a leaf, including the cost of the leaf's conditions."""
    cost = distance(problem, chain, row, chain.nodes[leaf, LABEL])
    if problem.condition_cost:
        cost += np.float32(problem.condition_cost * chain.nodes[leaf, N_CONDITIONS])
    return problem.weights[row] * cost


@inlined
def child_of(nodes: np.ndarray, node: Scalar, codes: np.ndarray) -> Scalar:
    """Return the child of a node to which a row with these codes goes."""
    goes_right = codes[np.uint32(nodes[node, FEATURE])] > nodes[node, BIN]
    return np.uint32(nodes[node, LEFT + goes_right])


@pasted
def rows_of(chain: Chain, node: Scalar) -> np.ndarray:
    """Return a view of the rows that reach a node."""
    return chain.rows[chain.nodes[node, BEGIN] : chain.nodes[node, END]]


@subroutine
def divide_rows(problem: SearchProblem, chain: Chain, node: int) -> None:
    """Share out a node's rows between its children."""
    nodes, rows = chain.nodes, chain.rows
    begin, end, middle = nodes[node, BEGIN], nodes[node, END], np.uint64(nodes[node, BEGIN])
    codes, code = problem.codes[:, nodes[node, FEATURE]], nodes[node, BIN]
    for at in range(np.uint64(begin), np.uint64(end)):
        row = rows[at]
        rows[at], rows[middle] = rows[middle], row
        middle += np.uint64(codes[row] <= code)
    left, right = nodes[node, LEFT], nodes[node, RIGHT]
    nodes[left, BEGIN], nodes[left, END] = begin, middle
    nodes[right, BEGIN], nodes[right, END] = middle, end
    count_work(chain, 3 * (end - begin) + 50)


@inlined
def total_weight(problem: SearchProblem, rows: np.ndarray) -> float:
    """Sum the weights of these rows."""
    weight = 0.0
    for row in rows:
        weight += problem.weights[row]
    return weight
