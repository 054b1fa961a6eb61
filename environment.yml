# micromamba create -f environment.yml, in a clone. Has every extra, and runs the tests.
name: h5loupe
channels:
  - conda-forge
dependencies:
  - python=3.14 # h5py has no build for 3.15 yet.
  - pip
  # conda-forge is behind the releases that pyproject.toml asks for.
  - pip:
      - -e .[test]
