"""Subtle faults to plant in the kernels: each is the right source, and the wrong."""

SKIPPED_BOX = "    if (boxes.tags[box] ==", "    if (box == 3 || boxes.tags[box] =="
SWAPPED_FRAGMENTS = "a[0], a[1], a[2], a[3]", "a[0], a[2], a[1], a[3]"
SKIPPED_ROW = "  int node = 0;\n", "  int node = row % 97 ? 0 : left[0];\n"
