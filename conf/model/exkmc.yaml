defaults:
  - imm
  - _self_

method: exkmc
