"""The names of scikit-learn's pairwise metrics, by kind. The command reads them before NumPy."""

PRECOMPUTED = "precomputed"
# Of these only the presence of an entry counts.
BOOLEAN = ("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# Neighbours are found by the distance itself, where under the first two they are by coordinates.
MEASURED = (
    *("manhattan", "chebyshev", "braycurtis", "canberra", "correlation", "hamming"),
    *("seuclidean", "nan_euclidean", "mahalanobis", "haversine", *BOOLEAN),
)
SAME_NEIGHBOURS = {
    **dict.fromkeys(("l2", "minkowski", "sqeuclidean"), "euclidean"),
    **dict.fromkeys(("l1", "cityblock"), "manhattan"),
    "matching": "hamming",
}
NAMED = tuple(sorted(("euclidean", "cosine", *MEASURED, *SAME_NEIGHBOURS)))
OF_SHAPE = ("cosine", "correlation")  # blind to a row's size
IN_UNITS = ("manhattan", "chebyshev", "braycurtis", "nan_euclidean", "seuclidean")  # can be scaled
