# micromamba create -f environment.yml, in a clone. Has every extra, and runs the tests.
name: h5loupe
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - anywidget>=0.9.18
  - h5py>=3.16
  - hdf5plugin>=6.0
  - imagecodecs>=2025.3.30
  - ipywidgets>=8.1.5
  - matplotlib-base>=3.10.7
  - ml_dtypes>=0.5.1
  - numpy>=2.1
  - pillow>=11.1
  - platformdirs>=4.3
  - psutil>=6.0
  - tqdm>=4.67
  - xarray>=2026.2
  - jupyterlab>=4.3
  - voila>=0.5.8
  - pip
  - pip:
      - -e .[test]
