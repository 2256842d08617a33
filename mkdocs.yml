# The manual and the API as one site. Pages stay where they are in the repository, so that their
# links work in both places.
site_name: surprise-ext
docs_dir: .
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/
  /docs/api/*.py
  __pycache__/
  !/notebooks/*.ipynb
  !/notebooks/examples.py
  !/surprise_ext/_data/names.py
  !/assets/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - offline
  - same-dir
  - mkdocs-jupyter:
      include: ["*.ipynb"]
      cache: false
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/api/examples_as_code.py]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
            docstring_options:
              warnings: false # they ask for each argument's type a second time

nav:
  - README.md
  - Guides:
      - docs/faster.md
      - docs/research.md
      - docs/event-log.md
  - Look up:
      - docs/measures.md
      - docs/models.md
      - docs/lists.md
      - docs/files.md
      - docs/values.md
      - docs/formats.md
      - docs/catalogues.md
      - docs/metrics.md
      - docs/command-line.md
      - docs/differences.md
      - docs/benchmarks.md
      - CHANGELOG.md
  - API:
      - docs/api.md
      - docs/api/models.md
      - docs/api/data.md
      - docs/api/model_selection.md
      - docs/api/evaluation.md
      - docs/api/similarities.md
  - Notebooks:
      - notebooks/1-quick-start.ipynb
      - notebooks/2-article.ipynb
      - notebooks/3-paper.ipynb
      - notebooks/4-event-log.ipynb
      - notebooks/5-invent-a-measure.ipynb
      - notebooks/6-study.ipynb
  - Development:
      - CONTRIBUTING.md
      - docs/architecture.md
