"""Saving and loading fitted models, as one zip of named values and arrays. Loading runs no code.

entries.py lists the names. A change to the list, or to what an entry means, needs a new
FORMAT_VERSION and a module that upgrades the version before it.
"""

import os
from typing import Any

from sklearn.utils.validation import check_is_fitted

from gdmaps import __version__
from gdmaps.errors import InputError
from gdmaps.persistence import version_1
from gdmaps.persistence.archive import read_archive, write_archive
from gdmaps.persistence.entries import checked
from gdmaps.persistence.restoring import estimator_of
from gdmaps.persistence.storing import entries_of

FORMAT_VERSION = 2


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which appears whole or not at all.

    The file holds up to 4,096 of the fitted rows as they were, and every row's label and
    coordinates, from which much of the rest can be recovered. Under a named metric other than
    Euclidean or cosine, it holds all the rows. Guard it as you would the data.

    Parameters
    ----------
    model : fitted gdmaps estimator
    path : str or path

    Raises
    ------
    InputError
        If the model holds your own code, such as a function or a scikit-learn model, or comes
        from `gdmaps.dask`.

    Examples
    --------
    >>> import tempfile
    >>> from gdmaps import GradientLayout
    >>> model = GradientLayout().fit([[i, i % 3] for i in range(30)])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.gdmaps")
    """
    check_is_fitted(model)
    write_archive(path, {"version": FORMAT_VERSION, "gdmaps": __version__}, entries_of(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that this release or an earlier one saved, onto the CPU.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fitted gdmaps estimator

    Raises
    ------
    InputError
        If the file is damaged, is not a model, or comes from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> from gdmaps import GradientLayout
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(GradientLayout().fit([[i, i % 3] for i in range(30)]), f"{folder}/model.gdmaps")
    ...     load(f"{folder}/model.gdmaps").embedding_.shape
    (30, 2)
    """
    with read_archive(path) as archive:
        if (version := archive.manifest["version"]) <= FORMAT_VERSION:
            entries = version_1.upgrade(archive) if version == 1 else archive.entries()
            return estimator_of(checked(entries))
    raise InputError(
        f"{path} has format version {version}, newer than the version {FORMAT_VERSION} that this "
        f"release reads. Upgrade gdmaps to {archive.manifest.get('gdmaps', 'the latest release')}.",
        parameter="path",
    )
