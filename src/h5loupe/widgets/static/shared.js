// The browser's end of a feed (state/feed.py). It is put in front of every pane's module.

const ANSWER_TIMEOUT_MS = 60_000;
const GREETING_MS = 2000;

/** A frame that Python sent before any view could ask. Each model loads a module of its own. */
let greeting = null;

/** For the `initialize` of a pane that paints greetings. `prepare` is called as `paint` will be. */
function awaitGreeting(model, prepare) {
  model.on("msg:custom", (message, buffers) => {
    if (message.kind !== "greeting") return;
    greeting = { ...message, buffers };
    prepare(message.header, buffers);
    setTimeout(() => greeting?.buffers === buffers && (greeting = null), GREETING_MS);
  });
}

/** Make an element. Text goes in as text, never as HTML. */
function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (text) made.textContent = text;
  return made;
}

/** Put `text` on the clipboard. `near` is an element that can hold the focus meanwhile. */
async function copyText(text, near) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP has no clipboard API.
    const box = near.appendChild(element("textarea"));
    box.value = text;
    box.select();
    document.execCommand("copy");
    box.remove();
  }
}

/** Whether `el` is on a dark theme, judged by the colour of its text. */
function isDark(el) {
  const [red, green, blue] = getComputedStyle(el).color.match(/[\d.]+/g) ?? [0, 0, 0];
  return 0.3 * red + 0.59 * green + 0.11 * blue > 128;
}

/**
 * Join one view of a pane to its feed. Frames are pulled as soon as `el` has a size, and again
 * when its size, the pixel density or the theme changes. Python pushes one after each change.
 *
 * @param {object} model anywidget's model
 * @param {HTMLElement} el the element that frames must fit
 * @param {(header: object, buffers: DataView[], current: boolean) => void | Promise<void>} paint
 *   Called for one frame at a time. `current` is false if the frame predates the latest pull.
 */
function connect(model, el, paint) {
  const viewer = Math.random().toString(36).slice(2);
  const questions = new Map();
  let place = {};
  let requests = 0;
  let pulled = 0;
  let spoken = 0;
  let paintedEarly = 0;
  let measured = "";
  let newest = null;
  let preloaded = {};
  let painting = Promise.resolve();

  const measure = () => ({
    width: el.clientWidth,
    height: el.clientHeight,
    ratio: window.devicePixelRatio,
    dark: isDark(el),
  });
  const send = (kind, more) =>
    model.send({ kind, viewer, viewport: { ...measure(), place }, ...more });

  function pull(moving = false) {
    if (!el.clientWidth) return;
    measured = JSON.stringify(measure());
    const first = pulled === 0;
    pulled = spoken = ++requests;
    send("pull", { request: pulled, first, moving });
    if (greeting) greet(greeting, greeting.buffers);
  }

  function greet({ header, viewport, tolerance }, buffers) {
    const { width, height, dark } = measure();
    const isNear = (length, guess) => Math.abs(length - guess) <= tolerance * length;
    const fits = isNear(width, viewport.width) && isNear(height, viewport.height);
    // Once one is painted, the next must be, or an old picture would stay.
    if (newest ? newest.isGreeting : fits && dark === viewport.dark) {
      show({ header, after: spoken, isGreeting: true }, buffers);
    }
  }

  function remeasure() {
    if (!el.clientWidth) measured = "";
    else if (JSON.stringify(measure()) !== measured) pull(measured !== "");
  }

  function show(frame, buffers) {
    // One that was under way when an offer was taken would go back a step.
    if (frame.after >= paintedEarly) newest = frame;
    painting = painting
      .then(() => frame === newest && paint(frame.header, buffers, frame.request === pulled))
      .catch((error) => console.error("h5loupe:", error))
      .then(() => frame.confirm && model.send({ kind: "painted", viewer }));
  }

  function tell(gesture) {
    const { offer, buffers } = preloaded;
    const painted =
      offer?.after === spoken &&
      Object.entries(offer.gesture).every(([name, value]) => gesture[name] === value);
    spoken = ++requests;
    if (painted) {
      paintedEarly = spoken;
      show({ header: offer.header, request: pulled, after: spoken }, buffers);
    }
    send("tell", { request: spoken, gesture: painted ? { ...gesture, painted } : gesture });
  }

  function receive(message, buffers) {
    if (message.kind === "roll call" && message.except !== viewer && pulled) pull();
    if (message.kind === "greeting") greet(message, buffers);
    if (message.kind === "withdraw") preloaded.offer = null;
    if (message.viewer !== viewer) return;
    if (message.kind === "preload") preloaded = { ...message, buffers };
    if (message.preloaded) {
      if (message.preloaded !== preloaded.number) return pull();
      buffers = preloaded.buffers;
    }
    if (message.kind === "frame") show(message, buffers);
    for (const queue of questions.values()) {
      if (message.kind === "answer" && queue.request === message.request) {
        queue.settle(message.header && { header: message.header, buffers });
      }
    }
  }

  function askNext(type, queue) {
    const { gesture, resolve } = queue.waiting;
    const timer = setTimeout(() => queue.settle(null), ANSWER_TIMEOUT_MS);
    queue.waiting = null;
    queue.request = ++requests;
    queue.settle = (answer) => {
      clearTimeout(timer);
      resolve(answer);
      if (queue.waiting) askNext(type, queue);
      else questions.delete(type);
    };
    send("ask", { request: queue.request, gesture });
  }

  const sizes = new ResizeObserver(remeasure);
  const themes = new MutationObserver(() => requestAnimationFrame(remeasure));
  sizes.observe(el);
  themes.observe(document.body, { attributes: true });
  window.addEventListener("resize", remeasure);
  model.on("msg:custom", receive);

  return {
    /** Ask for a frame at a new `place`, which Python sees as `viewport.place`. */
    pull(newPlace = place) {
      place = newPlace;
      pull();
    },
    /** Report a gesture that may change the state. `{type: "step", count}` is an arrow key. */
    tell,
    /**
     * Resolves to `{header, buffers}`, or to null if there is no answer or a newer question of the
     * same type took its place. One of each type is under way at a time, so ask as often as you like.
     */
    ask(gesture) {
      return new Promise((resolve) => {
        const busy = questions.get(gesture.type);
        const queue = busy ?? {};
        queue.waiting?.resolve(null);
        queue.waiting = { gesture, resolve };
        questions.set(gesture.type, queue);
        if (!busy) askNext(gesture.type, queue);
      });
    },
    /** Return this from `render`. */
    close() {
      sizes.disconnect();
      themes.disconnect();
      window.removeEventListener("resize", remeasure);
      model.off("msg:custom", receive);
      try {
        model.send({ kind: "leave", viewer });
      } catch {
        // The widget was closed from Python, and its comm with it.
      }
    },
  };
}
