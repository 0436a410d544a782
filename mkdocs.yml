site_name: foldwise
theme: readthedocs
nav:
  - index.md
  - Tutorials:
      - tutorial-skin.md
      - tutorial-ct.md
      - tutorial-heart.md
      - tutorial-survival.md
      - tutorial-polyps.md
  - How-to guides:
      - data.md
      - targets.md
      - cases.md
      - outlines.md
      - report.md
      - review.md
      - paper.md
      - compare.md
      - splitters.md
      - networks.md
      - export.md
      - machines.md
  - Explanation:
      - method.md
      - audit.md
      - evidence.md
      - studies.md
  - Reference:
      - glossary.md
      - commands.md
      - python.md
      - formats.md
      - files.md
      - architecture.md
validation:
  omitted_files: warn
  anchors: warn
