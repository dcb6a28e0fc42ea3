"""The data sets of the published tables, prepared as in Laber, Murtinho and Oliveira (2023)."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from gpuclust.data import builtin
from gpuclust.data.files import decode
from gpuclust.options import option
from gpuclust.validation import check_choice

Table: TypeAlias = pd.DataFrame
_VOWEL_TRAINING_ROWS = 528


class DataUnavailableError(OSError):
    """Raised when a named data set has no stored copy and cannot be downloaded.

    It is an OSError, and its message says which file to save where.

    Examples
    --------
    >>> import gpuclust
    >>> try:
    ...     gpuclust.data.load("beer", download=False)
    ... except gpuclust.data.DataUnavailableError as error:
    ...     print(error)
    beer is not at hand: save ... as beer.csv.gz in the folder dir=
    """


def _to_unit_range(table: Table, by: Table | None = None) -> Table:
    """Scale each column so that it spans [0, 1] over the rows of `by`, by default all rows."""
    by = table if by is None else by
    return (table - by.min()) / (by.max() - by.min()).replace(0, 1)


def _vowel_range(table: Table) -> Table:
    """Scale each column so that it spans [-1, 1] over the training rows, which come first."""
    return 2 * _to_unit_range(table, table[:_VOWEL_TRAINING_ROWS]) - 1


def _openml(name: str, version: int) -> Table:
    from sklearn.datasets import fetch_openml  # slow to import

    return fetch_openml(name, version=version, as_frame=True).data.dropna()


def _covtype() -> Table:
    from sklearn.datasets import fetch_covtype

    return fetch_covtype(as_frame=True).data


def _newsgroups() -> Table:
    from sklearn.datasets import fetch_20newsgroups
    from sklearn.feature_extraction.text import TfidfVectorizer

    bodies = fetch_20newsgroups(subset="all", remove=("headers", "footers", "quotes")).data
    words = TfidfVectorizer(
        stop_words="english", token_pattern=r"\b[^\d\W]+\b", min_df=0.01, max_df=0.1
    )
    return Table(words.fit_transform(bodies).toarray(), columns=words.get_feature_names_out())


class _Source(NamedTuple):
    """A data set's origin in words, its scaling and, where possible, a way to download it."""

    where: str
    prepare: Callable[[Table], Table] = lambda table: table
    fetch: Callable[[], Table] | None = None


SOURCES = {
    "airfoil": _Source("the 5 inputs of UCI's Airfoil Self-Noise"),
    "anuran": _Source("the 22 MFCC columns of UCI's Anuran Calls"),
    "avila": _Source("UCI's Avila, train then test", _to_unit_range),
    "banknote": _Source("the 4 features of UCI's Banknote Authentication"),
    "beer": _Source("the five review scores in OpenML's file 21552938"),
    "bng": _Source("OpenML's BNG(audiology,1000,5), one-hot coded less each first level"),
    "cifar10": _Source("CIFAR-10's raw pixels, test then train"),
    "collins": _Source("the 19 numeric features of OpenML's collins (40971)", _to_unit_range),
    "concrete": _Source("the 8 inputs of UCI's Concrete Compressive Strength"),
    "covtype": _Source("scikit-learn's fetch_covtype", fetch=_covtype),
    "digits": _Source("scikit-learn", fetch=builtin.digits),
    "geomusic": _Source("the 116 audio features of UCI's Geographical Origin of Music"),
    "iris": _Source("scikit-learn", fetch=builtin.iris),
    "letter": _Source("OpenML's letter, version 1", _to_unit_range, lambda: _openml("letter", 1)),
    "mice": _Source(
        "the complete rows of OpenML's miceprotein, version 4",
        fetch=lambda: _openml("miceprotein", 4),
    ),
    "newsgroups": _Source("TF-IDF of scikit-learn's fetch_20newsgroups", fetch=_newsgroups),
    "pendigits": _Source("UCI's Pen-Based Recognition of Handwritten Digits, train then test"),
    "poker": _Source("UCI's Poker Hand, train then test"),
    "qsarfish": _Source("the 6 descriptors of UCI's QSAR Fish Toxicity"),
    "sensorless": _Source("LIBSVM's scaled copy of Sensorless"),
    "tripadvisor": _Source("the 10 ratings of UCI's Travel Reviews"),
    "vowel": _Source("the 10 features of UCI's Vowel Recognition (Deterding)", _vowel_range),
}
_SHIPPED = ("digits", "iris")  # these come with scikit-learn, and need no download


def stored_copy(name: str, dir: str | Path) -> Path:
    """Return the path at which a folder of data sets would hold this one."""
    return Path(str(dir)).expanduser() / f"{name}.csv.gz"


def load(name: str, dir: str | Path | None = None, download: bool = True) -> Table:
    """Load a data set of the published tables, scaled as it is there.

    A stored copy is used if there is one. Otherwise some sets can be fetched through scikit-learn,
    which caches them. docs/reference/published.md lists the sets and their sources.

    Parameters
    ----------
    name : str
        The data set, such as "iris", "letter" or "covtype".
    dir : str, Path or None
        A folder that may hold `name`.csv.gz: the features alone, unscaled, under one header line.
    download : bool
        Whether a set with no stored copy may be downloaded.

    Returns
    -------
    DataFrame of shape (n_samples, n_features)

    Raises
    ------
    DataUnavailableError
        If the set has no stored copy and cannot be fetched.

    Examples
    --------
    >>> import gpuclust
    >>> gpuclust.data.load("iris", download=False).shape
    (150, 4)
    """
    check_choice("the data set", name, SOURCES)
    where, prepare, fetch = SOURCES[name]
    if dir is not None:
        file = stored_copy(name, dir)
        if not file.parent.is_dir():
            raise FileNotFoundError(f"{option('dir')} is {str(dir)!r}, which is not a folder")
        if file.exists():
            stored = decode(file, header=True)
            names = [name for name in stored.frame if name != stored.row_labels]
            return prepare(stored.frame[names].reset_index(drop=True))
    advice = f"save {where} as {name}.csv.gz in {dir or 'the folder ' + option('dir')}"
    if fetch is None or not (download or name in _SHIPPED):
        raise DataUnavailableError(f"{name} is not at hand: {advice}")
    try:
        return prepare(fetch().astype(float))
    except (OSError, ValueError) as error:
        raise DataUnavailableError(f"{name} could not be fetched ({error}): {advice}") from error
