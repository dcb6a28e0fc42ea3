defaults:
  - imm
  - _self_

method: auto
