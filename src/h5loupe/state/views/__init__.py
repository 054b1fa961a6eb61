"""The views, each behind the interface in `base`. `registry` lists them."""
