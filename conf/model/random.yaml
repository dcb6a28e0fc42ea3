defaults:
  - imm
  - _self_

method: random
random_cuts: auto # or uniform, filtered, squared_gaps
