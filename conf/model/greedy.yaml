defaults:
  - imm
  - _self_

method: greedy
