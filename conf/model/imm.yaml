method: imm
objective: kmeans # or kmedians, kcenter, spacing
reference: builtin # or sklearn, cuml
n_init: auto
max_leaves: null
max_depth: null
features: null
