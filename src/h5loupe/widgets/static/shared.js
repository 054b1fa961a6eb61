// The browser's end of a feed (state/feed.py). It is put in front of every pane's module.

const ANSWER_TIMEOUT_MS = 60_000;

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
    pulled = ++requests;
    send("pull", { request: pulled, first, moving });
  }

  function remeasure() {
    if (!el.clientWidth) measured = "";
    else if (JSON.stringify(measure()) !== measured) pull(measured !== "");
  }

  function receive(message, buffers) {
    if (message.kind === "roll call" && message.except !== viewer && pulled) pull();
    if (message.viewer !== viewer) return;
    if (message.kind === "preload") preloaded = { number: message.number, buffers };
    if (message.preloaded) {
      if (message.preloaded !== preloaded.number) return pull();
      buffers = preloaded.buffers;
    }
    if (message.kind === "frame") {
      newest = message;
      painting = painting
        .then(() => message === newest && paint(message.header, buffers, message.request === pulled))
        .catch((error) => console.error("h5loupe:", error))
        .then(() => message.confirm && model.send({ kind: "painted", viewer }));
    }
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
    tell(gesture) {
      send("tell", { gesture });
    },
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
