"""Whether and how data is a batch of images, with its labels and masks."""
