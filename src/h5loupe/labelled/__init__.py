"""Conventions that turn stored arrays into lazy, labelled xarray objects."""
