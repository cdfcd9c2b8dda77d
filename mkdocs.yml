site_name: chaingraph
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            heading_level: 3
            separate_signature: true
            filters:  # what only the package itself calls
              - "!^_"
              - "!(estimands|walds)$"
              - "!^(coefficient_covariance|constraints|each_effect|errors_need_rows|check_has_no_design|person_rows|fold_errors|remarks_on|robust_responses|sampling|signed_params)$"
              - "!^(adjacency|as_interaction|complete|conditioned|effects_by_pair|from_steps|from_terms|has_term|in_memory|locations|named|observed|residuals_by_response|rows|section|tabulated|with_rows)$"
            docstring_options: {warnings: false}
validation:
  anchors: warn
nav:
  - index.md
  - Tutorials: [tutorials/table.md, tutorials/cohort.md, tutorials/items.md]
  - Basics: [data.md, model-text.md, families.md, command-line.md, reports.md, paper-tables.md, saved-fits.md]
  - Models: [fitting.md, responses.md, standard-errors.md, designs.md, mixed-models.md, regression-graphs.md, latent.md, incomplete.md]
  - Choosing and testing: [default-search.md, questions.md, selecting.md, checking.md, comparing.md, independence.md]
  - The papers: [structure.md, cox-wermuth.md]
  - How far it goes: [limits.md, calibration.md, performance.md, large-data.md]
  - Reference: [api.md, architecture.md]
