"""Every libhdf5 call, and the worker process that runs them."""
