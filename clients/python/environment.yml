# The tools that lint, type-check, build and test this package.
name: ordo-python
channels:
  - conda-forge
dependencies:
  - python=3.11
  - httpx=0.28
  - websockets=16
  - pandas=3
  - pandas-stubs=3
  - mypy=2
  - ruff=0.16
  - pytest=9
  - hatchling=1
  - python-build=1
  - pip=26
