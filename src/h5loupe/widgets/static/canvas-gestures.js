// Turns the pointer and the keys into the gestures that `Region` in render/scene.py lists.

const DRAG_PIXELS = 4;
const DOUBLE_CLICK_MS = 250;
const GESTURE_MS = 400;
const STEP_KEYS = { ArrowLeft: -1, ArrowRight: 1 };
const ZOOM_KEYS = { "+": 0.5, "=": 0.5, "-": 2 };
const PAN_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const VIEW_KEYS = "ArrowUp,ArrowDown,PageUp,PageDown,Home,End,Enter,Escape,0, ".split(",");

/** A region's windows as its views last painted them, and as the user has moved them since. */
class Windows {
  #wanted = new Map();
  #movedAt = -Infinity;

  get moving() {
    return performance.now() - this.#movedAt < GESTURE_MS;
  }

  of({ name, window, box: [x, y, width, height] }) {
    return this.#wanted.get(name) ?? window ?? [x, x + width, y, y + height];
  }

  showsAll(region) {
    return this.#same(this.of(region), region.bounds);
  }

  /** The point under [x, y] in the region's units. */
  at(region, [x, y], [left, right, top, bottom] = this.of(region)) {
    const [x0, y0, width, height] = region.box;
    return [left + ((x - x0) / width) * (right - left), top + ((y - y0) / height) * (bottom - top)];
  }

  /** The inverse of `at`. */
  pixelsOf(region, [x, y]) {
    const [left, right, top, bottom] = this.of(region);
    const [x0, y0, width, height] = region.box;
    return [x0 + ((x - left) / (right - left)) * width, y0 + ((y - top) / (bottom - top)) * height];
  }

  /** Scale `from` about a point, slide it by pixels, and keep it in bounds. True if it moved. */
  move(region, from, { factor = 1, about = [0, 0], by = [0, 0] }) {
    const axes = [0, 1].filter((axis) => region.zoom.includes("xy"[axis]));
    const span = (window, axis) => window[2 * axis + 1] - window[2 * axis];
    const smallest = axes.map((axis) => region.least[axis] / Math.abs(span(from, axis)));
    const scale = Math.max(factor, Math.min(1, ...smallest));
    const to = [...from];
    for (const axis of axes) {
      // As fractions of the bounds, which may run either way.
      const [origin, whole] = [region.bounds[2 * axis], span(region.bounds, axis)];
      const before = span(from, axis) / whole;
      const size = Math.min(before * scale, 1);
      const [corner, pixels] = [region.box[axis], region.box[axis + 2]];
      const slide = ((about[axis] - corner) * (before - size) + by[axis] * size) / pixels;
      const start = Math.min(Math.max((from[2 * axis] - origin) / whole + slide, 0), 1 - size);
      to.splice(2 * axis, 2, origin + start * whole, origin + (start + size) * whole);
    }
    if (this.#same(to, this.of(region))) return false;
    this.#wanted.set(region.name, to);
    this.#movedAt = performance.now();
    return true;
  }

  /** A new scene has come. It has the last word, unless the user is still moving. */
  settle(regions) {
    for (const [name, wanted] of this.#wanted) {
      const painted = regions.find((region) => region.name === name)?.window;
      if (!painted || !this.moving || this.#same(painted, wanted)) this.#wanted.delete(name);
    }
  }

  /** How to paint what was made for the region's own window in the wanted one. */
  shift(region) {
    const wanted = this.#wanted.get(region?.name);
    if (!wanted) return undefined;
    return [0, 1].flatMap((axis) => {
      const [a, b] = [2 * axis, 2 * axis + 1];
      const scale = (region.window[b] - region.window[a]) / (wanted[b] - wanted[a]);
      const slide =
        ((region.window[a] - wanted[a]) / (wanted[b] - wanted[a])) * region.box[axis + 2];
      return [scale, region.box[axis] * (1 - scale) + slide];
    });
  }

  #same(one, other) {
    const tolerances = [one[1] - one[0], one[3] - one[2]].map((span) => Math.abs(span) / 1e6);
    return one.every((edge, i) => Math.abs(edge - other[i]) <= tolerances[i >> 1]);
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Windows} windows
 * @param {object} pane `regions()`, `tell(gesture)`, `hover(gesture?, point)`, `repaint(box?)`
 * @returns {() => void} asks again what is under the pointer, as after a new frame
 */
function watchGestures(canvas, windows, pane) {
  let pointer = null;
  let press = null;
  let click = 0;
  let queued = null;

  const on = (type, listener) => canvas.addEventListener(type, listener, { passive: false });
  const pointOf = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const regionAt = ([x, y]) =>
    pane.regions().findLast(({ box: [x0, y0, width, height] }) => {
      return x >= x0 && x < x0 + width && y >= y0 && y < y0 + height;
    });
  const gestureAt = (type, region, point, shift = false) => {
    const [x, y] = windows.at(region, point);
    return { type, region: region.name, x, y, shift };
  };

  /** At most one message for each frame of the display. */
  function tellSoon(gesture) {
    if (!queued) {
      requestAnimationFrame(() => {
        pane.tell(queued);
        queued = null;
      });
    }
    queued = gesture;
  }

  function move(region, from, how) {
    if (!windows.move(region, from, how)) return false;
    const [left, right, top, bottom] = windows.of(region);
    tellSoon({ type: "window", region: region.name, left, right, top, bottom });
    pane.repaint();
    return true;
  }

  function hover() {
    const region = pointer && !press?.dragging && regionAt(pointer);
    if (!press) canvas.style.cursor = region?.cursor ?? "default";
    pane.hover(region ? gestureAt("hover", region, pointer) : null, pointer);
  }

  /** The corners of the dragged box, within its region. */
  function corners({ region: { box }, start }, point) {
    const end = point.map((at, axis) =>
      Math.min(Math.max(at, box[axis]), box[axis] + box[axis + 2]),
    );
    const [low, high] = [Math.min, Math.max].map((pick) => start.map((at, i) => pick(at, end[i])));
    return { low, high };
  }

  function drag(point) {
    const { region, start, window, mode } = press;
    const { low, high } = corners(press, point);
    if (mode === "pan") {
      canvas.style.cursor = "grabbing";
      move(region, window, { by: [start[0] - point[0], start[1] - point[1]] });
    } else if (mode === "box") {
      pane.repaint([...low, high[0] - low[0], high[1] - low[1]]);
    } else if (mode === "point") {
      const [[x, y], [start_x, start_y]] = [point, start].map((at) =>
        windows.at(region, at, window),
      );
      tellSoon({ type: "drag", region: region.name, x, y, start_x, start_y });
    }
  }

  on("pointerdown", (event) => {
    const start = pointOf(event);
    const region = event.button === 0 && regionAt(start);
    if (!region) return;
    const boxes = region.drag === "pan" && (event.shiftKey || windows.showsAll(region));
    const mode = boxes ? "box" : region.drag;
    press = { region, start, mode, window: windows.of(region), dragging: false };
    canvas.setPointerCapture(event.pointerId);
  });

  // With Shift held, the notebook would select cells.
  on("mousedown", (event) => {
    if (!event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    canvas.focus({ preventScroll: true });
  });

  on("pointermove", (event) => {
    pointer = pointOf(event);
    if (press) {
      const distance = Math.hypot(pointer[0] - press.start[0], pointer[1] - press.start[1]);
      press.dragging ||= distance >= DRAG_PIXELS;
      if (press.dragging) drag(pointer);
    }
    hover();
  });

  on("pointerup", (event) => {
    if (!press) return;
    const { region, start, mode, dragging } = press;
    const { low, high } = corners(press, pointOf(event));
    press = null;
    if (!dragging) {
      const gesture = gestureAt("click", region, start, event.shiftKey);
      // In a plot, a click may turn out to be half of the double click that resets the zoom.
      clearTimeout(click);
      if (region.zoom) click = setTimeout(() => pane.tell(gesture), DOUBLE_CLICK_MS);
      else pane.tell(gesture);
    } else if (mode === "box") {
      const [[left, top], [right, bottom]] = [low, high].map((at) => windows.at(region, at));
      pane.tell({ type: "box", region: region.name, left, right, top, bottom });
    }
    hover();
  });

  on("pointercancel", () => {
    press = null;
    pane.repaint();
  });

  on("pointerleave", () => {
    pointer = null;
    hover();
  });

  on("dblclick", (event) => {
    clearTimeout(click);
    const point = pointOf(event);
    const region = regionAt(point);
    if (region) pane.tell(gestureAt("double", region, point, event.shiftKey));
  });

  on("wheel", (event) => {
    const about = pointOf(event);
    const region = regionAt(about);
    if (!region?.zoom) return;
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    const moved = move(region, windows.of(region), { factor: 2 ** (pixels / 250), about });
    // Once all is in view, the wheel scrolls the page again.
    if (moved || windows.moving || pixels < 0) event.preventDefault();
  });

  on("keydown", (event) => {
    const { key, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const region = pane.regions().find(({ zoom }) => zoom);
    const [x, y, width, height] = region?.box ?? [];
    if (region && key in ZOOM_KEYS) {
      const about = [x + width / 2, y + height / 2];
      move(region, windows.of(region), { factor: ZOOM_KEYS[key], about });
    } else if (region && shiftKey && key in PAN_KEYS) {
      const [across, down] = PAN_KEYS[key];
      move(region, windows.of(region), { by: [(across * width) / 4, (down * height) / 4] });
    } else if (key in STEP_KEYS) {
      pane.tell({ type: "step", count: STEP_KEYS[key] });
    } else if (VIEW_KEYS.includes(key) && !(shiftKey && key === "Enter")) {
      pane.tell({ type: "key", key, shift: shiftKey });
    } else {
      return;
    }
    event.preventDefault();
  });

  return hover;
}
