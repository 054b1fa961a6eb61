"""`h5loupe audit`: the audit of a batch of images, as a gate for a data pipeline."""

import json
from argparse import Namespace
from typing import Any

import h5loupe
from h5loupe.cli.json_values import as_json
from h5loupe.cli.terminal import BOLD, progress_wanted, styled
from h5loupe.labelled.default import default_path
from h5loupe.render.text import printable


def run(options: Namespace) -> int:
    file = h5loupe.open(options.file, allow=options.allow, encoding=options.encoding)

    def likeliest(path: str) -> Any:
        return file[default_path(file.store, file[path].path)]

    images = likeliest(options.path or "/")
    audit = h5loupe.audit(
        images,
        file[options.labels] if options.labels else None,
        against=likeliest(options.against) if options.against else None,
        layout=options.layout,
        progress=progress_wanted(),
    )
    if options.json:
        print(json.dumps(as_json({"path": images.path, **audit.to_dict()}), indent=2))
    else:
        print(styled(printable(f"{file.store.name}:{images.path}"), BOLD))
        print(repr(audit).replace("more in .flagged", "more; --json lists all"))
    return 1 if audit.flagged else 0
