site_name: dpsort
site_description: Exact, stable sort and top-k on GPUs
site_dir: build/site
use_directory_urls: false # So that the pages also open as plain files.
exclude_docs: |
  /hooks/
  __pycache__/

theme:
  name: readthedocs
  navigation_depth: 3
extra_css: [style.css]

nav:
  - Start:
      - index.md
      - install.md
      - first-programs.md
      - moving.md
  - Functions:
      - sorting.md
      - selecting.md
      - statistics.md
      - tables.md
      - sampling.md
      - moe.md
      - attention.md
      - distributed.md
      - reference.md
  - Running:
      - arrays.md
      - host-arrays.md
      - frameworks.md
      - first-calls.md
      - settings.md
      - support.md
      - driver-faults.md
  - Speed:
      - benchmarks.md
      - benchmarks/sorting.md
      - benchmarks/selecting.md
      - benchmarks/models.md
      - benchmarks/overheads.md
      - benchmarks/cpu.md
      - benchmarks/distributed.md
  - Internals:
      - walkthrough.md
      - architecture.md
      - algorithms.md
      - extending.md
      - testing.md
      - intel.md

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }

hooks: [docs/hooks/reference.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks/signatures.py]
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_source: false
