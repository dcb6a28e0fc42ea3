defaults:
  - _self_
  - data: digits
  - model: imm
  - override hydra/job_logging: stdout

k: ${data.k} # clusters
seed: 0
backend: auto # auto, numpy, cuda or cuda:<device>
explain: # the rules that a linkage's clusters get
  enabled: true
  max_leaves: null # k by default
  effort: 1

hydra:
  # result.json holds the config. Hydra's own copy would change even when a run fails.
  output_subdir: null
  job_logging:
    root:
      level: WARNING
  job:
    name: gpuclust
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  help:
    app_name: gpuclust
    template: |
      gpuclust: explainable clustering and exact hierarchical clustering, on a GPU or a CPU.

        gpuclust                                 a tree for the digits, with its rules and price
        gpuclust data=iris model.objective=kmedians
        gpuclust data=file data.path=points.csv model=average k=5 hydra.run.dir=out
        gpuclust -m data=blobs data.n=1e4,1e5 model=imm,ward k=20 hydra.sweep.dir=out
        gpuclust -m +experiment=explainable_table data.dir=my-data
        gpuclust -m +experiment=linkage_table data.dir=my-data
        gpuclust +experiment=lower_bounds        or large_k
        gpuclust data=file model=ward --help     the keys of that data and model

      A path with a comma, a bracket, = or an accent needs inner quotes: "data.path='a (1).csv'"

      Choose with group=option:

      $APP_CONFIG_GROUPS
      Set with key=value:

      $CONFIG
