site_name: nrmc_rs
site_dir: output/manual
strict: true
theme:
  name: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_source: false
            show_root_heading: true
            docstring_options: { warnings: false }
nav:
  - index.md
  - running.md
  - choosing.md
  - error-bars.md
  - Families:
      - hard-particles.md
      - soft-particles.md
      - molecules.md
      - spins.md
      - densities.md
      - exact-results.md
  - Barriers:
      - barriers.md
      - flows.md
  - long-runs.md
  - files-and-pictures.md
  - talks.md
  - performance.md
  - Inside:
      - architecture.md
      - cell-veto.md
      - formats.md
      - releasing.md
  - reference.md
validation:
  links:
    anchors: warn
