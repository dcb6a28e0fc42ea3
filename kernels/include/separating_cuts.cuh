// The columns of the table in separating_cuts.cu. Interval g lies after a node's first g centres.
#pragma once
#include "bin_sums.cuh"

// The sums of a bin's positive and negative steps and jumps, and its numbers of centres and rows.
constexpr int RISE = 0, FALL = 1, N_CENTERS = 2, COUNT = NARROW - 1;
// What replaces the first three once the bins are bounded: the cut before the bin's first row.
constexpr int START_COST = 0, START_ROWS = 1, START_INTERVAL = 2;
