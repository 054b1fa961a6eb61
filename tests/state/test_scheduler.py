import queue
import threading

import pytest

from h5loupe.reader.cancellation import checkpoint
from h5loupe.state.feed import Feed
from h5loupe.state.frames import Frame
from h5loupe.state.scheduler import Scheduler

PATIENCE = 30


@pytest.fixture
def errors():
    return []


@pytest.fixture
def scheduler(errors):
    scheduler = Scheduler(errors.append)
    yield scheduler
    scheduler.close()


def blocked(lane):
    """Keep `lane` busy until the returned event is set."""
    started, release = threading.Event(), threading.Event()
    lane.submit(lambda: (started.set(), release.wait(PATIENCE)))
    assert started.wait(PATIENCE)
    return release


def test_a_waiting_job_is_replaced_by_a_newer_one_of_its_kind(scheduler):
    lane, done = scheduler.lane("test"), []
    release = blocked(lane)
    for value in range(5):
        lane.submit(lambda value=value: done.append(value), "frame")
    lane.submit(lambda: done.append("late"), "frame", yields=True)
    lane.submit(lambda: done.append("a"))
    lane.submit(lambda: done.append("b"))
    assert not scheduler.wait(0.01)
    release.set()
    assert scheduler.wait(PATIENCE)
    assert done == [4, "a", "b"]


def test_cancel_stops_the_running_job_and_is_no_error(scheduler, errors):
    lane, started = scheduler.lane("test"), threading.Event()

    def endless():
        started.set()
        while not threading.Event().wait(0.001):
            checkpoint()

    lane.submit(endless)
    lane.submit(lambda: 1 / 0)
    assert started.wait(PATIENCE)
    lane.cancel()
    assert scheduler.wait(PATIENCE)
    assert errors == []


def test_a_failure_is_reported_and_the_lane_goes_on(scheduler, errors):
    lane, done = scheduler.lane("test"), []
    lane.submit(lambda: 1 / 0)
    lane.submit(lambda: done.append(1))
    assert scheduler.wait(PATIENCE)
    assert [type(error) for error in errors] == [ZeroDivisionError]
    assert done == [1]


def test_closing_ends_a_thread_that_waits_for_a_delayed_job(scheduler):
    lane = scheduler.lane("test")
    lane.submit(print, delay=3600)
    scheduler.close()
    lane.thread.join(PATIENCE)
    assert not lane.thread.is_alive()


class Counter:
    value = 0

    def frame(self, viewport, draft):
        return Frame({"value": self.value, "width": viewport.width, "draft": draft}, draft=draft)

    def react(self, gesture, viewport):
        pass

    def answer(self, question, viewport):
        raise KeyError("no answer")


@pytest.fixture
def served(scheduler):
    source, sent = Counter(), []
    feed = Feed(source, scheduler)

    def browser(message, buffers):
        sent.append(message)
        feed.receive({"kind": "painted", "viewer": message.get("viewer")})

    def tell(kind, viewer, width=100, **more):
        viewport = {"width": width, "height": 50, "ratio": 1, "dark": False, "place": {}}
        message = {"kind": kind, "viewer": viewer, "viewport": viewport, "request": 1}
        feed.receive(message | {"first": False, "moving": False} | more)
        assert scheduler.wait(PATIENCE)

    feed.send = browser
    return source, feed, tell, sent


def test_each_viewer_gets_a_draft_and_then_a_final_frame_of_its_own_size(scheduler, served):
    source, feed, tell, sent = served
    tell("pull", "a", 100)
    tell("pull", "b", 200)
    sent.clear()
    source.value = 7
    feed.refresh()
    assert scheduler.wait(PATIENCE)
    for viewer, width in (("a", 100), ("b", 200)):
        assert [message["header"] for message in sent if message["viewer"] == viewer] == [
            {"value": 7, "width": width, "draft": draft} for draft in (True, False)
        ]


def test_a_viewer_that_misses_the_roll_call_gets_no_more_frames(served):
    _, feed, tell, sent = served
    tell("pull", "before the reload", 100, first=True)
    tell("pull", "after", 200, first=True)
    assert {"kind": "roll call", "except": "after"} in sent
    assert [viewport.width for viewport in feed.viewports] == [200]


def test_a_lost_acknowledgement_only_delays_the_next_frame(served):
    _, feed, tell, _ = served
    tell("pull", "a")
    sent = queue.Queue()
    feed.send = lambda message, buffers: sent.put(message)
    feed.refresh()
    assert [sent.get(timeout=PATIENCE)["header"]["draft"] for _ in range(2)] == [True, False]


def test_waiting_for_a_job_ends_its_delay(scheduler):
    done = []
    scheduler.lane("test").submit(lambda: done.append(1), delay=3600)
    assert scheduler.wait(PATIENCE)
    assert done == [1]


def test_a_question_that_fails_is_still_answered(served, errors):
    *_, tell, sent = served
    tell("ask", "a", gesture={"type": "hover"})
    assert sent == [{"kind": "answer", "viewer": "a", "request": 1, "header": None}]
    assert len(errors) == 1


def test_a_preloaded_frame_is_named_only_if_the_source_gives_that_frame(scheduler, served):
    source, feed, tell, _ = served
    tell("pull", "a")
    guess, other, sent = Frame({}, [b"guess"]), Frame({}, [b"guess"]), []
    feed.send = lambda message, buffers: sent.append((message.get("preloaded"), list(buffers)))
    feed.preload(guess, feed.viewports[0])
    for frame in (other, guess):
        source.frame = lambda viewport, draft, frame=frame: frame
        feed.refresh()
        assert scheduler.wait(PATIENCE)
    assert sent == [(None, [b"guess"]), (None, [b"guess"]), (1, [])]


def test_a_viewer_that_painted_an_offer_in_vain_is_sent_the_true_frame(served):
    source, _, tell, sent = served
    source.react = lambda gesture, viewport: None
    tell("pull", "a")
    for gesture, frames in (({"type": "step"}, 0), ({"type": "step", "painted": True}, 2)):
        sent.clear()
        tell("tell", "a", gesture=gesture)
        assert len(sent) == frames
