import h5py
import pytest

from h5loupe.state.session import Session


@pytest.fixture
def session_on(tmp_path):
    """`session_on(fill, *arguments)`: a session on a new file, which `fill(file)` writes."""
    sessions = []

    def start(fill, *arguments, **options):
        target = fill
        if callable(fill):
            with h5py.File(target := tmp_path / f"{len(sessions)}.h5", "w") as file:
                fill(file)
        sessions.append(Session(target, *arguments, **options))
        return sessions[-1]

    yield start
    for session in sessions:
        session.close()
