defaults:
  - imm
  - _self_

method: bisect
min_samples_leaf: 1
