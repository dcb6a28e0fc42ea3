"""Store in the current folder what a user of the imported gpuclust might have stored.

make_fixtures.py runs this with a release's code, so it uses only public names.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gpuclust
from tests.promises import commands
from tests.promises.answers import ask, evaluate, inputs
from tests.promises.signatures import public_signatures

HERE = Path()

# Each pickle has the form of its input, and the expression that makes it.
_TREE = "gpuclust.ExplainableClustering(3, random_state=0, {}).fit(X)".format
_LINKAGE = "gpuclust.AgglomerativeClustering({}).fit(X)".format
_KINDS = "np.array(['low', 'mid', \"o'clock\"])[np.arange(len(X)) % 3]"
_WEIGHTS = "sample_weight=np.arange(len(X)) % 4"
PICKLES = {
    "tree-auto": ("frame", _TREE("")),
    "tree-search": ("array", _TREE("method='search', max_leaves=5, depth_factor=0.01")),
    "tree-imm": ("frame", _TREE("method='imm'")),
    "tree-emn": ("float32", _TREE("method='emn', objective='kmedians'")),
    "tree-greedy": ("frame", _TREE("method='greedy', features=['width', 'größe']")),
    "tree-shallow": ("array", _TREE("method='shallow', max_depth=2")),
    "tree-exkmc": ("array", _TREE("method='exkmc', max_leaves=5, centers=X[:3].round()")),
    "tree-bisect": ("array", _TREE("method='bisect', min_samples_leaf=4")),
    "tree-random": ("array", _TREE("method='random', objective='kcenter'")),
    "tree-spacing": ("frame", _TREE("objective='spacing'")),
    "tree-weighted": ("array", _TREE("method='imm'").replace("(X)", f"(X, {_WEIGHTS})")),
    "linkage-ward": ("frame", _LINKAGE("3")),
    "linkage-cosine": ("array", _LINKAGE("3, linkage='average', metric='cosine'")),
    "linkage-minkowski": ("array", _LINKAGE("4, linkage='complete', metric='minkowski', p=3")),
    "linkage-manhattan": ("float32", _LINKAGE("3, linkage='single', metric='manhattan'")),
    "linkage-mahalanobis": ("array", _LINKAGE("3, linkage='weighted', metric='mahalanobis'")),
    "linkage-precomputed": ("distances", _LINKAGE("3, linkage='average', metric='precomputed'")),
    "linkage-threshold": ("array", _LINKAGE("None, linkage='centroid', distance_threshold=2.5")),
    "linkage-minimax": ("array", _LINKAGE("3, linkage='minimax'")),
    "linkage-misfit": ("array", _LINKAGE("3, linkage=gpuclust.GaussianMisfit(0.5)")),
    "linkage-weighted": ("array", _LINKAGE("3").replace("(X)", f"(X, {_WEIGHTS})")),
    "min-size": ("frame", "gpuclust.MinSizeSpacing(3, 8).fit(X)"),
    "min-size-mst": ("array", "gpuclust.MinSizeSpacing(3, 8, objective='mst', metric='l1').fit(X)"),
    "unfitted-tree": ("frame", "gpuclust.ExplainableClustering(3, method='imm', random_state=0)"),
    "unfitted-linkage": ("array", "gpuclust.AgglomerativeClustering(3, linkage='average')"),
    "unfitted-min-size": ("array", "gpuclust.MinSizeSpacing(2, 5)"),
    "label-rules": ("frame", f"gpuclust.explain_labels(X, {_KINDS}, 4)"),
    "label-rules-numbers": ("array", "gpuclust.explain_labels(X, np.arange(len(X)) % 3 - 1)"),
    "threshold-tree": ("frame", _TREE("method='imm'") + ".tree_"),
    "rules": ("frame", _TREE("method='imm'") + ".rules()"),
    "explanation": ("frame", _TREE("method='imm'") + ".explain(new)[0]"),
    "misfit": ("array", "gpuclust.GaussianMisfit(0.5)"),
    "best-tree": ("array", "gpuclust.theory.best_tree(X[:8], 3)"),
    "best-partition": ("array", "gpuclust.theory.best_partition(X, 3, 'min_spacing')"),
    "best-hierarchy": ("distances", "gpuclust.theory.best_hierarchy(X[:5, :5])"),
    "planted-partition": ("array", "gpuclust.theory.planted_partition([2, 3], 0.9, 0.1)"),
    "hypercube": ("array", "gpuclust.theory.hypercube(2, 4)"),
    "instance": ("array", "gpuclust.theory.single_diameter(2, 3)"),
    "dataset": ("array", "gpuclust.data.Dataset(X[:2])"),
    "table-tree": ("table", _TREE("missing='median'")),
    "table-minmax": ("table", _TREE("method='imm', missing='mean', scale='minmax'")),
    "table-named": ("table", _TREE("method='greedy', missing='median', categorical=['floor']")),
    "table-chosen": ("table", _TREE("missing='median'").replace("(3,", "('auto',")),
    "table-scaled": ("frame", _TREE("method='imm', scale='standard'")),
    "table-rules": ("table", f"gpuclust.explain_labels(X, {_KINDS}, 5, missing='median')"),
    "table-explanation": ("table", _TREE("missing='median'") + ".explain(new)[0]"),
    "description": ("table", f"gpuclust.describe(X, {_KINDS})"),
    "choice": ("array", "gpuclust.choose_k(gpuclust.AgglomerativeClustering(), X)"),
}
TREE_QUESTIONS = [
    *(f"{{}}.{name}" for name in ("feature", "threshold", "left", "right", "label", "n_rows")),
    *(f"{{}}.{name}" for name in ("n_features", "feature_names", "classes", "names", "parents")),
    *(f"{{}}.{name}" for name in ("leaves", "n_leaves", "depth", "to_sql()", "to_dot()")),
    "repr({})",
    "{}.predict(new)",
    "{}.apply(new)",
    "str({}.rules())",
    "list(map(repr, {}.explain(new)))",
    "json.loads({}.to_json())['nodes']",
    "gpuclust.ThresholdTree.from_json({}.to_json()).predict(new)",
    "gpuclust.metrics.wad({}, new)",
    "gpuclust.metrics.waes({}, new)",
]
QUESTIONS = {
    "ExplainableClustering": ["it.predict(new)", "it.score(new)", "str(it.rules())"],
    "AgglomerativeClustering": [
        "it.predict(new)",
        "gpuclust.cut(it.linkage_, 5)",
        "gpuclust.cut(it.linkage_, height=it.distances_[-3:-1].mean())",
    ],
    "LabelRules": ["str(it)", "str(it.rules())"],
    "Rules": ["str(it)", "list(it)"],
    "Explanation": ["str(it)", "repr(it)", "[(each.name, each.operator) for each in it]"],
    "GaussianMisfit": ["it(X)", "repr(it)", "it == gpuclust.GaussianMisfit(0.5)"],
    "Instance": ["it.k", "it.ratio()"],
}
CHECKPOINTS = {
    method: f"gpuclust.linkage(X, '{method}', checkpoint=path)" for method in ("single", "ward")
}

_FILE = "data=file data.path=points.csv data.id=id data.classes=kind"
_BARE = "report.enabled=false"
_OTHER_INSTANCES = "single_average_diameter complete_diameter average_separation average_diameter"
_OTHER_INSTANCES += " shared_separation single_separation complete_separation"
RUNS = {
    "tree": f"{_FILE} data.scale=standard k=3 report.criteria=false",
    "linkage": f"{_FILE} model=average k=3 {_BARE}",
    "applied": f"data=file data.path=new.csv data.id=id tree=runs/tree {_BARE}",
    "table": f"data=file data.path=table.csv data.id=id data.missing=median k=3 {_BARE}",
}
SWEEPS = {
    "file": f"{_FILE} model=imm,ward k=3 seed=0,1 {_BARE}",
    "blobs": f"data=blobs data.n=30,60 data.d=2 data.centers=3 model=greedy {_BARE}",
    "explainable_table": "+experiment=explainable_table data=iris experiment.seeds=2 "
    "experiment.methods=[imm,greedy]",
    "linkage_table": f"+experiment=linkage_table {_FILE} experiment.metrics=[euclidean] "
    "experiment.methods=[average,single]",
    "large_k": "+experiment=large_k experiment.rows=[20,40] experiment.methods=[complete]",
    "lower_bounds": "+experiment=lower_bounds experiment.seeds=1 experiment.sizes.hypercube=[2] "
    "experiment.sizes.single_diameter=[2,3] "
    + " ".join(f"experiment.sizes.{name}=[]" for name in _OTHER_INSTANCES.split()),
}


def write_json(name, entries):
    """Write a dict with a line for each entry, which keeps the file short and still readable."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_points():
    random = np.random.default_rng(0)
    centers = np.array([[0, 0, 1], [4, 1, -2], [1, 5, 3]])
    for name, n in (("points.csv", 39), ("new.csv", 9)):
        values = centers[np.arange(n) % 3] + 1.3 * random.standard_normal((n, 3))
        table = pd.DataFrame(values.round(5), columns=["width", 'the "depth"', "größe"])
        table.insert(0, "id", [f"{row:03}" for row in range(n)])
        table.assign(kind=["abc"[row % 3] for row in range(n)]).to_csv(name, index=False)


def write_tables():
    """Write rows with categories, gaps and mixed units, whose three groups the rules can find."""
    random = np.random.default_rng(1)
    for name, n in (("table.csv", 60), ("new-table.csv", 12)):
        group = np.arange(n) % 3
        table = pd.DataFrame(
            {
                "id": [f"row {row}" for row in range(n)],
                "income": (30_000 + 25_000 * (group == 1) + random.normal(0, 4000, n)).round(2),
                "job": np.array(["fixed", "fixed", "o'clock"])[group],
                "town": random.choice(["Köln", "Graz", "Bern", "Linz"], n),
                "floor": random.integers(4, size=n),
                "member": group == 2,
            }
        )
        table.loc[3::11, "income"], table.loc[5::13, "job"] = np.nan, None
        table.to_csv(name, index=False)


def questions_for(it):
    kind = type(it).__name__
    if kind == "ThresholdTree":
        return [question.format("it") for question in TREE_QUESTIONS]
    is_estimator = hasattr(it, "get_params")
    questions = ["it.get_params()", "clone(it).get_params()", "''.join(repr(it).split())"]
    questions = questions if is_estimator else []
    if is_estimator and not hasattr(it, "labels_"):
        return questions
    for name in it._fields if hasattr(it, "_fields") else vars(it):
        if isinstance(getattr(it, name), gpuclust.ThresholdTree):
            questions += [question.format(f"it.{name}") for question in TREE_QUESTIONS]
        elif not name.startswith("_") and (name.endswith("_") or not is_estimator):
            questions.append(f"it.{name}")
    return questions + QUESTIONS.get(kind, [])


def write_pickles():
    Path("pickles").mkdir()
    entries = {}
    for name, (form, expression) in PICKLES.items():
        names = inputs(HERE, form)
        it = evaluate(expression, **names)
        Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(it, protocol=4))
        entries[name] = {"input": form, "made_by": expression}
        entries[name]["answers"] = ask(questions_for(it), it=it, **names)
        if hasattr(it, "fit"):
            entries[name]["refit"] = ask(["it.fit(X).labels_"], it=it, **names)
    write_json("pickles.json", entries)


def write_trees():
    Path("trees").mkdir()
    entries = {}
    of_tables = "table-tree", "table-named", "table-rules"
    for name in ("tree-imm", "tree-exkmc", "label-rules", "label-rules-numbers", *of_tables):
        form, expression = PICKLES[name]
        names = inputs(HERE, form)
        found = evaluate(expression, **names)
        text = (found.tree_ if hasattr(found, "tree_") else found.tree).to_json()
        Path("trees", f"{name}.json").write_text(text, "utf-8")
        it = gpuclust.ThresholdTree.from_json(text)
        entries[name] = {"input": form, "answers": ask(questions_for(it), it=it, **names)}
    write_json("trees.json", entries)


def write_checkpoints():
    Path("checkpoints").mkdir()
    entries = {}
    for name, expression in CHECKPOINTS.items():
        path = Path("checkpoints", f"{name}.checkpoint")
        Z = evaluate(expression, path=path, **inputs(HERE, "array"))
        entries[name] = {"made_by": expression, "Z": Z.tolist()}
    write_json("checkpoints.json", entries)


def write_runs():
    entries = {}
    for name, arguments in RUNS.items():
        entries[name] = {"command": f"gpuclust {arguments} hydra.run.dir=runs/{name}"}
        commands.run(entries[name]["command"])
        file = Path("runs", name, "rules.json" if name == "linkage" else "tree.json")
        tree = gpuclust.ThresholdTree.from_json(file.read_bytes())
        form, new = ("table", "new-table.csv") if name == "table" else ("frame", "new.csv")
        entries[name] |= {
            "new": new,
            "new_labels": tree.predict(inputs(HERE, form)["new"]).tolist(),
        }
    write_json("runs.json", entries)


def write_sweeps():
    entries = {}
    for name, arguments in SWEEPS.items():
        entries[name] = {"command": f"gpuclust -m {arguments} hydra.sweep.dir=sweeps/{name}"}
        commands.run(entries[name]["command"])
        # Figures and the pages that embed them are large, and each report makes them anew.
        for file in list(Path("sweeps", name).iterdir()):
            if file.suffix in (".png", ".pdf", ".html"):
                file.unlink()
    write_json("sweeps.json", entries)
    stopped = f"gpuclust -m {_FILE} k=3 {_BARE} time_limit=0 hydra.sweep.dir=stopped"
    commands.run(stopped, may_exit=True)
    # Hydra's own record of a sweep holds absolute paths, and gpuclust never reads it.
    for file in list(HERE.rglob("multirun.yaml")):
        file.unlink()
    # A job's log ends with the absolute path of its folder.
    for log in HERE.rglob("job.log"):
        log.write_bytes(log.read_bytes().replace(f"{Path.cwd()}/".encode(), b""))


def write_interface():
    write_json("signatures.json", public_signatures())
    write_json("commands.json", {name: commands.usage(name) for name in commands.ENTRY_POINTS})
    options = {}
    for choice in commands.config_choices():
        group, option = choice.split("=")
        options.setdefault(group, []).append(option)
    write_json("choices.json", options)
    grids = {group: f"{group}={','.join(options[group])}" for group in ("model", "data")}
    for name in options["experiment"]:
        grids[name] = f"+experiment={name} data=blobs data.n=100"
    grids["scaling"] += " model=imm"
    grids["saved tree"] = RUNS["applied"]
    write_json(
        "jobs.json",
        {
            name: {"arguments": arguments, "jobs": commands.planned_jobs(arguments)}
            for name, arguments in grids.items()
        },
    )


if __name__ == "__main__":
    assert Path(sys.argv[1]) == commands.SOURCE, f"gpuclust came from {commands.SOURCE}"
    write_points()
    write_tables()
    for write in (write_pickles, write_trees, write_checkpoints, write_runs, write_sweeps):
        write()
    write_interface()
