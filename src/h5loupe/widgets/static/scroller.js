// Scrolling over any number of rows or columns, of which only a window is in the page.

// Browsers cap the size of an element, the strictest at 17 million pixels.
const LONGEST_EXTENT = 8_000_000;

/**
 * One direction of a scrolling box. `offset` is where it would be scrolled to if it could be as
 * long as its contents. When it cannot, the scroll bar is scaled and the wheel is not.
 */
class ScrollAxis {
  count = 0;
  offset = 0;
  /** The pixels that headings cover. */
  inset = 0;
  #edges = [0, 1];
  #expected = 0;

  constructor(box, vertical) {
    this.box = box;
    this.position = vertical ? "scrollTop" : "scrollLeft";
    this.client = vertical ? "clientHeight" : "clientWidth";
  }

  /** `sizes` repeats: one size for all, or one for each field of a record. */
  configure(count, sizes) {
    this.count = count;
    this.#edges = [0];
    for (const size of sizes) this.#edges.push(this.#edges.at(-1) + size);
  }

  start(index) {
    const period = this.#edges.length - 1;
    return Math.floor(index / period) * this.#edges[period] + this.#edges[index % period];
  }

  size(index) {
    const at = index % (this.#edges.length - 1);
    return this.#edges[at + 1] - this.#edges[at];
  }

  indexAt(offset) {
    const period = this.#edges.length - 1;
    const rest = offset % this.#edges[period];
    const within = this.#edges.findLastIndex((edge) => edge <= rest);
    return this.clamp(Math.floor(offset / this.#edges[period]) * period + within);
  }

  clamp(index) {
    return Math.max(0, Math.min(index, this.count - 1));
  }

  get room() {
    return Math.max(this.box[this.client] - this.inset, 0);
  }

  /** The length to give the contents. */
  get extent() {
    return Math.min(this.start(this.count), LONGEST_EXTENT);
  }

  get isScaled() {
    return this.start(this.count) > LONGEST_EXTENT;
  }

  /** [start, stop] of the items on screen, and of `margin` more on each side. */
  span(margin = 0) {
    const [first, last] = [this.indexAt(this.offset), this.indexAt(this.offset + this.room)];
    return [Math.max(first - margin, 0), Math.min(last + 1 + margin, this.count)];
  }

  /** Where in the contents an item has to be put. */
  place(index) {
    return this.start(index) - this.offset + this.box[this.position];
  }

  scrollTo(offset) {
    this.offset = Math.max(0, Math.min(offset, this.start(this.count) - this.room));
    this.box[this.position] = this.offset / this.#scale;
    this.#expected = this.box[this.position];
    if (!this.isScaled) this.offset = this.#expected;
  }

  reveal(index, { centre = false } = {}) {
    const start = this.start(index);
    const least = Math.min(start, start + this.size(index) - this.room);
    if (this.offset >= least && this.offset <= start) return;
    const nearest = this.offset < least ? least : start;
    this.scrollTo(centre ? (least + start) / 2 : nearest);
  }

  /** Take up a scroll that the browser made. */
  follow() {
    const position = this.box[this.position];
    if (position === this.#expected) return;
    this.#expected = position;
    const atEnd = this.isScaled && position >= this.extent - this.room - 1;
    this.offset = atEnd ? this.start(this.count) - this.room : position * this.#scale;
  }

  get #scale() {
    return this.isScaled ? (this.start(this.count) - this.room) / (this.extent - this.room) : 1;
  }
}

/** The two axes of `box`. `moved` is called whenever the user scrolls it. */
function scrollAxes(box, moved) {
  const [down, across] = [new ScrollAxis(box, true), new ScrollAxis(box, false)];
  box.addEventListener("scroll", () => {
    down.follow();
    across.follow();
    moved();
  });
  const wheel = (event) => {
    if (event.ctrlKey || !(down.isScaled || across.isScaled)) return;
    const unit = [1, 24, down.room][event.deltaMode];
    const turned = event.shiftKey && !event.deltaX;
    event.preventDefault();
    down.scrollTo(down.offset + unit * (turned ? 0 : event.deltaY));
    across.scrollTo(across.offset + unit * (turned ? event.deltaY : event.deltaX));
    moved();
  };
  box.addEventListener("wheel", wheel, { passive: false });
  return [down, across];
}

/** Whether [start, stop] lies within `count` items from `first` on. */
function isCovered([start, stop], first, count) {
  return start >= first && stop <= first + count;
}

/** Pulls one place at a time, always the latest, so that a long scroll sends few messages. */
function pacedPulls(link) {
  let [asked, wanted, timer] = ["", null, 0];
  function next() {
    clearTimeout(timer);
    timer = 0;
    if (!wanted) return;
    link.pull(wanted);
    wanted = null;
    timer = setTimeout(next, 300);
  }
  return {
    want(place) {
      if (asked === (asked = JSON.stringify(place))) return;
      wanted = place;
      if (!timer) next();
    },
    /** Call when a frame has come. */
    next,
  };
}
