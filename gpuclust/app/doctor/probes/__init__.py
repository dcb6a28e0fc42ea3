"""A call of each primitive on made-up input, with the results that both backends must share."""

from gpuclust.app.doctor.probes import boxless, chunks, pairwise, rounds, trees
from gpuclust.app.doctor.probes.case import PROBES, Case

__all__ = ["PROBES", "Case", "boxless", "chunks", "pairwise", "rounds", "trees"]
