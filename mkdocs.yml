site_name: chaingraph
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]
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
              - "!^(coefficient_covariance|constraints|each_effect|errors_need_rows|check_has_no_design|person_rows|fold_errors|remarks_on|robust_responses|sampling)$"
              - "!^(adjacency|as_interaction|complete|conditioned|effects_by_pair|from_steps|from_terms|has_term|in_memory|locations|named|observed|residuals_by_response|rows|section|tabulated|with_rows)$"
              - "!^(check_has_people|first_copy|for_sharing|is_plain_table|keeping|labels_of|people|sample|taking|trusting|variables_of|without_repeats)$"
              - "!^(averaged_wald|changed|districts|effects_like|from_regressions|mean_models|regression_of|saturated|tested|with_terms|within)$"
            docstring_options: {warnings: false}
validation:
  anchors: warn
nav:
  - index.md
  - Tutorials: [tutorials/cohort.md, tutorials/survey.md, tutorials/items.md, tutorials/table.md]
  - The ideas: [chain-graphs.md, default-search.md]
  - Guides: [data.md, designs.md, incomplete.md, large-data.md, questions.md, checking.md, families.md, translations.md, paper-tables.md, reports.md]
  - Reference for models: [model-text.md, fitting.md, responses.md, mixed-models.md, regression-graphs.md, latent.md, latent-classes.md]
  - Reference for inference: [standard-errors.md, comparing.md, independence.md, selecting.md, structure.md, cox-wermuth.md]
  - Reference for the program: [command-line.md, api.md, saved-fits.md, limits.md, calibration.md, performance.md, architecture.md]
