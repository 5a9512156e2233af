site_name: kids_bo
site_description: Information-directed sampling for Bayesian optimization
strict: true
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py
watch:
  - CHANGELOG.md
  - kids_bo

nav:
  - Overview: index.md
  - Tuning a machine:
      - first-run.md
      - tuning.md
      - control.md
  - BoTorch users:
      - botorch.md
  - Researchers:
      - comparisons.md
      - games.md
      - problems.md
  - Reference:
      - formats.md
      - maths.md
      - benchmarks.md
      - api.md
      - architecture.md
      - glossary.md
      - changelog.md

# The build is strict, so each of these warnings fails it.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # Web fonts would come from another host, which a control room may not reach.
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search:
      # Also split at dots and brackets, so that "resume" finds "Tuner.resume(path)".
      separator: '[\s\-,.:=()\[\]"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            # One entry may describe several arguments, as in "beta, delta: ...".
            docstring_options:
              warnings: false
            docstring_section_style: list
            extensions:
              - docs/inherit_docstrings.py
            filters:
              - "!^_"
              # Pydantic's.
              - "!^model_"
              # What the layers call on each other. tests/public_api.py has the same names.
              - "!^(support|slack|project|readings|prior)$"
              - "!^(belief|total|joined|on_constants|noise_of_values)$"
            inherited_members: true
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false
