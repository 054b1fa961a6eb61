"""Notices that the file has changed while nobody touches the explorer."""

from h5loupe.state.session import Session

_LOCAL_SECONDS = 0.5
_REMOTE_SECONDS = 30
"""Each look at a remote file is a request, which someone may be paying for."""


def watch(session: Session) -> None:
    """Keep looking at the session's file until it is closed."""
    if (store := session.store) is None:
        return
    lane = session.scheduler.lane("watch", awaited=False)
    interval = _REMOTE_SECONDS if "://" in (store.location or "") else _LOCAL_SECONDS

    def look() -> None:
        try:
            # A file that never rests would otherwise cancel every frame before it is done.
            if not (session.stage and session.stage.painting) and session.is_stale:
                session.intend(lambda: None, "catch up")
            session.publish(changing=session.store is not None and session.store.changing)
        finally:
            lane.submit(look, delay=interval)

    lane.submit(look, delay=interval)
