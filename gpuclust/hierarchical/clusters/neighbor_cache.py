"""Each cluster's few nearest clusters, kept across merges.

A shortlist holds exact distances or lower bounds, and a radius that no cluster off the list is
within. For every linkage here, the distance to a union is at least the mean, by shares, of the
distances to its parts. So merges leave the radii valid and turn entries into bounds, and a cluster
searches again only when nothing on its list is within its radius.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import N_NEIGHBORS, Unions
from gpuclust.backends.threads import in_parallel
from gpuclust.hierarchical.merges import Merges, Successors

UNKNOWN = -1


class Shortlists(NamedTuple):
    """By slot."""

    others: np.ndarray  # (n, N_NEIGHBORS) int32, -1 where unused
    values: np.ndarray  # (n, N_NEIGHBORS), infinite where unused
    exact: np.ndarray  # (n, N_NEIGHBORS) bool
    radius: np.ndarray
    nearest: np.ndarray  # int32: the nearest cluster if that is certain, or UNKNOWN
    floor: np.ndarray  # its distance, or a lower bound on that


def empty_shortlists(n: int) -> Shortlists:
    return Shortlists(
        np.full((n, N_NEIGHBORS), -1, np.int32),
        np.full((n, N_NEIGHBORS), np.inf),
        np.zeros((n, N_NEIGHBORS), bool),
        np.zeros(n),
        np.full(n, UNKNOWN, np.int32),
        np.zeros(n),
    )


@compiled
def replace(
    lists: Shortlists, slots: np.ndarray, others: np.ndarray, values: np.ndarray, exact: bool
) -> None:
    """Store the results of a search."""
    for row, slot in enumerate(slots):
        for place in range(N_NEIGHBORS):
            lists.others[slot, place] = others[row, place]
            lists.values[slot, place] = values[row, place]
            lists.exact[slot, place] = exact
            if others[row, place] >= 0:
                lists.radius[slot] = values[row, place]


@inlined
def _best_exact(lists: Shortlists, slot: int) -> tuple[float, int]:
    least, nearest = np.inf, UNKNOWN
    for place in range(N_NEIGHBORS):
        value, other = lists.values[slot, place], lists.others[slot, place]
        if lists.exact[slot, place] and other >= 0:
            tie_won = value == least and other ^ slot < nearest ^ slot
            if value < least or tie_won:
                least, nearest = value, other
    return least, nearest


@compiled
def _open_entries(lists: Shortlists, slots: np.ndarray, lowest_only: bool) -> np.ndarray:
    """Flat indices of the bounds that may yet prove to be their cluster's nearest."""
    entries = np.empty(len(slots) * (1 if lowest_only else N_NEIGHBORS), np.int64)
    count = 0
    for slot in slots:
        bar = _best_exact(lists, slot)[0]
        first = count
        for place in range(N_NEIGHBORS):
            value = lists.values[slot, place]
            if value < bar and value <= lists.radius[slot]:
                if lowest_only:
                    bar, count = value, first
                entries[count] = slot * N_NEIGHBORS + place
                count += 1
    return entries[:count]


@compiled
def _certify(lists: Shortlists, slots: np.ndarray) -> None:
    for slot in slots:
        least, nearest = _best_exact(lists, slot)
        lists.nearest[slot] = nearest if least <= lists.radius[slot] else UNKNOWN
        lists.floor[slot] = min(least, lists.radius[slot])


def settle(
    lists: Shortlists, slots: np.ndarray, between: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> None:
    """Compute as few distances as will decide these clusters' nearest."""
    # The lowest bound is usually the answer, and then rules out the others.
    for lowest_only in (True, False):
        entries = _open_entries(lists, slots, lowest_only)
        if len(entries):
            a, b = (entries // N_NEIGHBORS).astype(np.int32), lists.others.ravel()[entries]
            # One order for each pair, so that both ends see the same rounding.
            lists.values.ravel()[entries] = between(np.minimum(a, b), np.maximum(a, b))
            lists.exact.ravel()[entries] = True
    _certify(lists, slots)


def mutual_pairs(lists: Shortlists, live: np.ndarray) -> Merges:
    a = live[lists.nearest[live] > live]
    a = a[lists.nearest[lists.nearest[a]] == a]
    return Merges(a, lists.nearest[a], lists.floor[a])


@subroutine
def _rebuild(
    lists: Shortlists, parts: np.ndarray, after: Successors, others: np.ndarray, bounds: np.ndarray
) -> None:
    """Make the list of a union from those of its parts. `others` and `bounds` are scratch."""
    slot = parts[0]
    radius = scale = 0.0
    count = 0
    for part in parts:
        radius += after.shares[part] * lists.radius[part]
        for place in range(N_NEIGHBORS):
            other = lists.others[part, place]
            if other < 0 or after.slots[other] == slot:
                continue
            at = 0
            while at < count and others[at] != after.slots[other]:
                at += 1
            if at == count:
                others[at], bounds[at] = after.slots[other], 0.0
                count += 1
            # Pairs of parts that are on no list count as the radius; this one is known better.
            excess = lists.values[part, place] - lists.radius[part]
            bounds[at] += after.shares[part] * after.shares[other] * excess
            scale += after.shares[part] * abs(excess)
    base = radius - 1e-13 * (radius + scale)  # the sums above cancel
    for place in range(N_NEIGHBORS + 1):
        best = -1
        for at in range(count):
            if best < 0 or bounds[at] < bounds[best]:
                best = at
        bound = np.inf if best < 0 else max(base + bounds[best], 0.0)
        if place == N_NEIGHBORS:
            lists.radius[slot] = min(radius, bound)
            break
        lists.others[slot, place] = -1 if best < 0 else others[best]
        lists.values[slot, place], lists.exact[slot, place] = bound, False
        if best >= 0:
            count -= 1
            others[best], bounds[best] = others[count], bounds[count]


@inlined
def _redirect(lists: Shortlists, slot: int, after: Successors) -> bool:
    """Point an unmerged cluster's entries at the unions. Returns whether any changed."""
    changed = False
    radius = lists.radius[slot]
    for place in range(N_NEIGHBORS):
        other = lists.others[slot, place]
        if other < 0 or after.unions[other] < 0:
            continue
        changed = True
        known = unknown = 0.0
        for later in range(place, N_NEIGHBORS):
            part = lists.others[slot, later]
            if part >= 0 and after.unions[part] == after.unions[other]:
                known += after.shares[part] * lists.values[slot, later]
                unknown -= after.shares[part]
                lists.others[slot, later], lists.values[slot, later] = -1, np.inf
        lists.others[slot, place], lists.exact[slot, place] = after.slots[other], False
        lists.values[slot, place] = known + max(1 + unknown - 1e-13, 0.0) * radius
    return changed


@compiled
def _absorb(
    start: int,
    stop: int,
    lists: Shortlists,
    live: np.ndarray,
    unions: Unions,
    after: Successors,
    changed: np.ndarray,
) -> None:
    others = np.empty(len(unions.parts) * N_NEIGHBORS, np.int32)
    bounds = np.empty(len(others))
    for at in range(start, stop):
        union = after.unions[live[at]]
        if union < 0:
            changed[at] = _redirect(lists, live[at], after)
        else:
            parts = unions.parts[unions.offsets[union] : unions.offsets[union + 1]]
            _rebuild(lists, parts, after, others, bounds)
            changed[at] = True


def absorb(lists: Shortlists, live: np.ndarray, unions: Unions, after: Successors) -> np.ndarray:
    """Bring the lists up to date with a round of merges. Returns the slots to settle again."""
    changed = np.empty(len(live), bool)
    in_parallel(_absorb, len(live), 300, lists, live, unions, after, changed)
    return live[changed]
