# Any scikit-learn-style clusterer. Set model.estimator._target_ to its class, and give its
# arguments as +model.estimator.<argument>=<value>.
method: custom
objective: kmeans # or kmedians: the cost that is reported
reference: builtin # or sklearn, cuml: the centres that a price is measured against
n_init: auto
