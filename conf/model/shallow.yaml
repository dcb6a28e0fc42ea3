defaults:
  - imm
  - _self_

method: shallow
depth_factor: 0.03
