site_name: gdmaps
site_description: Supervised embeddings that hold on new rows
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
nav:
  - Getting started: index.md
  - Reading a plot honestly: reading-a-plot.md
  - Explanations: explanations.md
  - Choosing parameters: parameters.md
  - Data and saved models: data.md
  - Single cells and batches: single-cells.md
  - Other distances: distances.md
  - The command line: command-line.md
  - Coming from other tools: migrating.md
  - Scale, GPU and Dask: scale.md
  - Limits: limits.md
  - The method: method.md
  - How claims are made: claims.md
  - Theory: theory.md
  - Benchmarks: benchmarks.md
  - API: api.md
  - The saved file: saved-format.md
  - Architecture: architecture.md
validation:
  anchors: warn
