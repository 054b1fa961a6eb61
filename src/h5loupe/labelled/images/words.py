"""What the names of datasets, dimensions and attributes say."""

import re


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


IMAGE = _vocabulary("image img x data input picture photo rgb frame feature pixel jpeg jpg png")
LABEL = _vocabulary("label lbl y target class cls category categorie digit ans answer gt truth")
MASK = _vocabulary("mask msk seg segmentation annotation segmap")
CLASS_MAP = MASK | {"label"}
KERNEL = _vocabulary("kernel weight filter conv")
# Datasets that have one entry for each sample and yet do not classify it.
SERIAL = _vocabulary("id idx index indice number num")
BOOKKEEPING = SERIAL | _vocabulary(
    "time timestamp date exposure angle theta position count split fold order width height size "
    "length offset path file filename frame step key"
)

_SPLITS = {
    **dict.fromkeys(["train", "training", "tr", "trn"], "train"),
    **dict.fromkeys(["test", "testing", "te", "tst"], "test"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "validation"),
    **{word: word for word in ("extra", "unlabeled", "unlabelled", "holdout")},
}
_ANY_SPLIT = "|".join(_SPLITS)
_ANY_CONTENT = f"(?:{'|'.join(sorted(IMAGE | LABEL | MASK))}|set)s?"
# As in "trainlabels" and "Xtr".
_GLUED = re.compile(f"({_ANY_CONTENT})({_ANY_SPLIT})|({_ANY_SPLIT})({_ANY_CONTENT})")


def words(name: str) -> frozenset[str]:
    """The words of a name, in lower case and in the singular.

    >>> sorted(words("trainSet_classes2")), sorted(words("Xtest"))
    (['2', 'class', 'set', 'train'], ['test', 'x'])
    """
    found: list[str] = []
    for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name):
        glued = _GLUED.fullmatch(word.lower())
        found += filter(None, glued.groups()) if glued else [word.lower()]
    return frozenset(re.sub(r"(?<=ss)es$|(?<=..[^s])s$|(?<=id)s$", "", word) for word in found)


def split_of(name: str) -> frozenset[str]:
    """The parts of a data set, such as "train", that a name or a path mentions."""
    return frozenset(_SPLITS[word] for word in words(name) if word in _SPLITS)
