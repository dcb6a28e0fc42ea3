defaults:
  - imm
  - _self_

method: emn
