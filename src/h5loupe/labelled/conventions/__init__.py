"""What writers of HDF5 files mean by their attributes, one convention in each module."""
