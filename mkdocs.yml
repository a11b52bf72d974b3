site_name: fairjax
site_description: Fair triathlons, shoe effects, projected finishes and handicaps from race results, on JAX

strict: true
validation:
  omitted_files: warn
  not_found: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  /tools/*
  !/tools/site.css
hooks:
  - docs/tools/site_hooks.py
extra_css:
  - tools/site.css

theme:
  name: material
  font: false # web fonts would come from another host
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - search.highlight

plugins:
  - search

markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.arithmatex:
      generic: true
      inline_syntax: [dollar]
      block_syntax: [dollar]
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: index.md
  - Install: install.md
  - Quick start: quickstart.md
  - Tutorials:
      - tutorials/organiser.md
      - tutorials/scientist.md
      - tutorials/timer.md
      - tutorials/handicapper.md
      - tutorials/own-model.md
  - Guides:
      - guides/fair-distances.md
      - guides/audit.md
      - guides/effects.md
      - guides/projections.md
      - guides/live.md
      - guides/handicaps.md
      - guides/mixed.md
      - guides/own-models.md
      - guides/batch.md
      - guides/sampling.md
      - guides/devices.md
      - guides/files.md
      - guides/screening.md
      - guides/reports.md
      - guides/data.md
  - Models:
      - models/triathlon.md
      - models/thesis.md
      - models/shoes.md
      - models/projections.md
      - models/handicaps.md
      - models/mixed.md
      - models/inference.md
  - Validation:
      - validation/index.md
      - validation/triathlon.md
      - validation/shoes.md
      - validation/projections.md
      - validation/handicaps.md
      - validation/mixed.md
      - validation/studies.md
      - validation/performance.md
  - API:
      - api/index.md
      - api/fairjax.md
      - api/triathlon.md
      - api/effects.md
      - api/pacing.md
      - api/handicap.md
      - api/mixed.md
      - api/gallery.md
      - api/batch.md
      - api/inference.md
      - api/devices.md
      - api/datasets.md
  - Architecture: architecture.md
