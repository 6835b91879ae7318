site_name: featrace
site_description: Find shortcuts, leaks and wrong labels in a dataset before a model learns them.
site_dir: build/site
strict: true
# The built pages also open from the disk.
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tutorials:
      - Images: tutorial.md
      - Text: text.md
      - Tables: tabular.md
  - How-to:
      - install.md
      - audit.md
      - report.md
      - fix.md
      - remedies.md
      - gate.md
      - backbone.md
      - scale.md
      - models.md
      - plant.md
      - tracker.md
      - curve.md
      - forecast.md
      - sweep.md
  - Checks:
      - scan.md
      - content.md
      - baselines.md
      - metadata.md
      - copies.md
      - score.md
      - shift.md
      - rare-groups.md
      - labels.md
      - outliers.md
  - Theory:
      - multiview.md
      - multiview-training.md
      - rare-views.md
      - own-method.md
      - teacher-student.md
      - explore.md
      - claims.md
  - Reference:
      - commands.md
      - api/index.md
      - api/audit.md
      - api/callbacks.md
      - api/theory.md
      - reference.md
      - inputs.md
      - tables.md
      - run-format.md
      - benchmarks.md
      - architecture.md
      - CHANGELOG.md
  - Limits:
      - limits.md

theme:
  name: readthedocs
  # Pygments colours the code, so that no page loads a script from another host.
  highlightjs: false
  navigation_depth: 3
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [scripts/site_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            # The source is parsed and never imported. Lazily loaded names are found through
            # their imports under TYPE_CHECKING.
            allow_inspection: false
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
