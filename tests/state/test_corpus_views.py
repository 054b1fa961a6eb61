"""Real files, in every view that applies."""

import json
from contextlib import suppress
from itertools import islice

import h5loupe
from h5loupe.reader.store import Store
from h5loupe.state.frames import Viewport
from h5loupe.state.session import Session
from h5loupe.state.view_state import Change

NODES_OF_A_FILE = 25


def one_of_each_kind(corpus):
    kinds = set()
    for file in sorted(path for path in corpus.glob("*/*") if path.suffix != ".ddl"):
        with suppress(h5loupe.Error):
            for info in islice(Store(file).walk(), NODES_OF_A_FILE):
                extent = info.shape and (min(len(info.shape), 4), min(*info.shape, 2))
                kind = info.kind, extent, info.type and info.type.kind
                if not info.error and kind not in kinds:
                    kinds.add(kind)
                    yield file, info.path


def test_each_kind_of_object_is_shown_in_each_view_that_applies(corpus):
    views, failures = set(), []
    for file, path in one_of_each_kind(corpus):
        session = Session(file, path)
        for view in session.screen.views or [None]:
            session.apply(Change(view=view))
            try:
                frame = session.view.frame(session.showing, Viewport(300, 200), False)
                json.dumps(frame.header, allow_nan=False, ensure_ascii=False).encode()
                views.add(session.view.name)
            except h5loupe.Error as error:
                if is_readable(session.store, path):
                    failures.append((file.name, path, view, error))
        session.close()
    assert failures == []
    assert views == {"grid", "image", "line", "table", "text", "summary"}


def is_readable(store, path):
    try:
        store.read(path)
    except h5loupe.Error:
        return False
    return True
