site_name: foldwise
theme: readthedocs
nav:
  - index.md
  - Tutorials:
      - tutorial-skin.md
      - tutorial-ct.md
  - Guides:
      - data.md
      - report.md
      - audit.md
      - splitters.md
      - networks.md
      - compare.md
      - export.md
      - machines.md
  - Evidence:
      - method.md
      - results.md
      - studies.md
  - Reference:
      - files.md
      - commands.md
      - python.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
