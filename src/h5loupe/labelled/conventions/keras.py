"""Keras 2 and 3 weights: layers in model order, and names for the axes of kernels."""

import json
import re
from contextlib import suppress

from h5loupe.labelled.attributes import text, texts
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import Convention
from h5loupe.labelled.reading import Reading
from h5loupe.reader.paths import join, parent

_KERAS_3_WEIGHT = re.compile(r"(?:/.*)?/layers/(?:.*/)?([^/]+)/vars/(\d+)")
_KERAS_2_WEIGHT = re.compile(r"(\w*kernel|embeddings)(?::\d+)?")
_MOST_LAYERS = 5000


class Keras(Convention):
    name = "Keras weights"

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        weight = _keras_3_weight(reading) or _keras_2_weight(file, reading)
        labels = weight and _axes(*weight, len(reading.shape))
        return reading.named(labels) if labels else reading

    def default_path(self, file: Catalogue, group: str) -> str | None:
        """The group of layers, whose summary is the model's."""
        for path in (group, join(group, "model_weights")):
            if _layer_names(file, path):
                return path
        layers = join(group, "layers")
        return layers if _holds_keras_3_layers(file, layers) else None

    def child_order(self, file: Catalogue, group: str) -> tuple[str, ...] | None:
        if names := _layer_names(file, group):
            return names
        if not _holds_keras_3_layers(file, group):
            return None
        # Keras 3 records no order, but it writes the layers in that of the model.
        layers = sorted(file.members(group), key=lambda layer: layer.identity or ("", 0))
        return tuple(layer.name for layer in layers)


def _layer_names(file: Catalogue, group: str) -> tuple[str, ...]:
    attrs = file.attributes(group)
    names = texts(attrs.get("layer_names"))
    piece = 0
    while f"layer_names{piece}" in attrs:  # a long list is split over numbered attributes
        names += texts(attrs[f"layer_names{piece}"])
        piece += 1
    return names


def _holds_keras_3_layers(file: Catalogue, group: str) -> bool:
    info = file.find(group) if group.endswith("/layers") else None
    if info is None or not 0 < info.child_count <= _MOST_LAYERS:
        return False
    return any(file.find(join(layer.path, "vars")) for layer in file.members(group, 1))


def _keras_3_weight(reading: Reading) -> tuple[str, str] | None:
    """The kind of layer and the role of the weight. A layer's group is named after its class."""
    match = _KERAS_3_WEIGHT.fullmatch(reading.path)
    if match is None:
        return None
    layer, position = match[1], int(match[2])
    if layer.startswith("embedding"):
        return layer, "embeddings"
    if not re.match(r"dense|cell|(separable_|depthwise_)?conv", layer):
        return None
    if position == 0 and layer.startswith(("depthwise", "separable")):
        return layer, "depthwise_kernel"
    return layer, "recurrent_kernel" if layer == "cell" and position == 1 else "kernel"


def _keras_2_weight(file: Catalogue, reading: Reading) -> tuple[str, str] | None:
    match = _KERAS_2_WEIGHT.fullmatch(reading.name)
    if match is None:
        return None
    if not (_layer_names(file, "/") or _layer_names(file, "/model_weights")):
        return None
    layer = parent(reading.path).rpartition("/")[2]
    classes = file.remember("Keras layer classes", lambda: _layer_classes(file))
    return (classes.get(layer) or layer).lower(), match[1]


def _layer_classes(file: Catalogue) -> dict[str, str]:
    """From the model's configuration, which a file of weights alone does not have."""
    classes = {}

    def note(entry: dict[str, object]) -> object:
        if isinstance(config := entry.get("config"), dict):
            classes[str(config.get("name"))] = str(entry.get("class_name"))
        return entry

    with suppress(ValueError, RecursionError):
        json.loads(text(file.attributes("/").get("model_config")) or "", object_hook=note)
    return classes


def _axes(layer: str, role: str, rank: int) -> tuple[str, ...] | None:
    if role == "embeddings":
        return ("token", "output") if rank == 2 else None
    if rank == 2 and role in ("kernel", "recurrent_kernel"):
        return ("input" if role == "kernel" else "state", "output")
    if not 3 <= rank <= 5 or (rank == 3 and "conv" not in layer):
        return None
    space = ("depth", "height", "width")[5 - rank :]
    if role == "depthwise_kernel" or "depthwise" in layer:
        return (*space, "in_channel", "multiplier")
    if "transpose" in layer:
        return (*space, "out_channel", "in_channel")
    return (*space, "in_channel", "out_channel")
