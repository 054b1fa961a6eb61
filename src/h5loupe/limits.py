"""Limits that are checked before anything is allocated. Assign to one to change it.

>>> import h5loupe
>>> h5loupe.limits.link_depth
16
"""

read_bytes: int | None = None
"""The largest result of one read. None stands for the memory that is available at the time."""

chunk_bytes: int = 2**30
"""The largest decoded size of one chunk."""

image_pixels: int = 64_000_000
"""The most pixels of one PNG or JPEG sample."""

attribute_bytes: int = 2**26
"""The largest attribute that is read."""

attribute_characters: int = 20_000
"""The most characters of one attribute that are shown."""

link_depth: int = 16
"""The longest chain of links, or of virtual datasets, that is followed."""

hang_seconds: float = 5.0
"""How long libhdf5 may go without progress before it is cut off."""

cache_bytes: int = 2**28
"""The budget for decoded chunks, shared by all files."""
