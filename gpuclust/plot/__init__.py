"""Figures, by matplotlib alone. Each draws on given axes or a new figure, and returns the axes."""

from gpuclust.plot.merges import dendrogram
from gpuclust.plot.outline import tree
from gpuclust.plot.prices import price
from gpuclust.plot.profiles import criteria
from gpuclust.plot.scatter import cells

__all__ = ["cells", "criteria", "dendrogram", "price", "tree"]
