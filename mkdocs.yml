site_name: Heritage toolkit
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [packages/*/src]
          options:
            show_if_no_docstring: true
            show_source: false
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - Getting started: [install.md, tutorial.md, tutorial-register.md, tutorial-pipeline.md, tutorial-paper.md, glossary.md]
  - Surveys: [survey.md, review.md, condition.md, adviser.md, exports.md, scale.md]
  - Tasks: [motifs.md, training.md, proposals.md, damage.md, style.md, deployment.md]
  - Building blocks: [composing.md, core.md, datasets.md, encoders.md, evaluation.md]
  - Methods: [method-survey.md, method-models.md, method-evaluation.md, papers.md]
  - Reference: [running.md, statuses.md, architecture.md, formats.md, benchmarks.md, development.md, pictures/README.md]
  - API:
      - api/core.md
      - api/encoders.md
      - api/learn.md
      - api/eval.md
      - api/candidates.md
      - api/motif.md
      - api/damage.md
      - api/style.md
      - api/survey.md
