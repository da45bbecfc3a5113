"""gdmaps for AnnData, in scanpy's manner. Needs the ``anndata`` extra."""

try:
    from gdmaps.anndata.mapping import map_query
    from gdmaps.anndata.reference import embed
except ModuleNotFoundError as error:
    raise ImportError("gdmaps.anndata needs anndata: install gdmaps[anndata].") from error

__all__ = ["embed", "map_query"]
