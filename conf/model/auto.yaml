defaults:
  - search
  - _self_

method: auto
