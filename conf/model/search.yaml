defaults:
  - imm
  - _self_

method: search
min_samples_leaf: 1
depth_factor: null
effort: 1
