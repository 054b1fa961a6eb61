"""Shared by the tests of the tree, the details and the table pane's views."""

import json

from h5loupe.state.frames import Viewport


def sent(frame):
    """A frame's header as a browser gets it. Fails on NaN and on lone surrogates."""
    return json.loads(json.dumps(frame.header, allow_nan=False, ensure_ascii=False).encode())


def final_frame(session, **place):
    while (frame := session.view.frame(session.showing, Viewport(place=place), False)).draft:
        pass
    return frame


def shown(session, **place):
    return sent(final_frame(session, **place))


def gesture(session, **message):
    session.react(message, Viewport())
    session.wait()


def answer(session, **question):
    return sent(session.view.answer(session.showing, question, Viewport()))
