// The top line of the explorer. It also does for the root element what stock widgets cannot:
// full screen, keeping keys from the notebook, accessible names, and reporting drags.

const CONFIRMATION_MS = 1500;
const MOVES_UNDER_WAY = 2;
const MOVE_MS = 30;

function button(text, action, className = "") {
  const made = element("button", className, text);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/**
 * Label the stock controls from their tooltips. As descriptions, labels would go through MathJax,
 * which doubles the time to first paint and would typeset any `$...$` in a name from the file.
 */
function describe(root) {
  for (const control of root.querySelectorAll(".h5-labelled:not([data-label])")) {
    const name = control.querySelector("[title]:not(button)")?.title;
    if (!name) continue;
    const label = control.querySelector(".widget-label-basic > span") ?? control.firstChild;
    control.dataset.label = label.textContent = name;
    label.style.display = "";
    for (const part of control.querySelectorAll("[title]:not(label)")) part.removeAttribute("title");
    control.querySelector("[role=slider]")?.setAttribute("aria-label", name);
    const readout = control.querySelector(".widget-readout");
    if (readout) Object.assign(readout, { role: "spinbutton", ariaLabel: `${name} index` });
    if (control.matches(".h5-switch")) Object.assign(control, { role: "group", ariaLabel: name });
  }
  for (const turn of root.querySelectorAll(".h5-turn")) turn.ariaLabel = turn.title;
  for (const option of root.querySelectorAll(".widget-toggle-button")) {
    option.ariaPressed = option.matches(".mod-active");
  }
}

/**
 * Report each slider's position while it is dragged. A stock slider would wait for the kernel's
 * answer to one move before it sends the next, and a busy page takes three frames over that.
 */
function reportDrags(root, model) {
  for (const track of root.querySelectorAll(".h5-slider .noUi-target:not([data-reported])")) {
    let isHeld = false;
    let underWay = 0;
    let sentAt = 0;
    let unsent = null;

    function send() {
      const isEarly = underWay > 0 && performance.now() - sentAt < MOVE_MS;
      if (unsent === null || (isHeld && (isEarly || underWay >= MOVES_UNDER_WAY))) return;
      const place = [...root.querySelectorAll(".h5-slider")].indexOf(track.closest(".h5-slider"));
      model.send({ kind: "drag", place, value: unsent }, { iopub: { status } });
      underWay++;
      sentAt = performance.now();
      unsent = null;
    }

    function status({ content }) {
      if (content.execution_state !== "idle") return;
      underWay--;
      send();
    }

    track.dataset.reported = "";
    track.noUiSlider.on("start", () => {
      isHeld = true;
      underWay = 0; // Answers can get lost.
    });
    track.noUiSlider.on("end", () => {
      isHeld = false;
      send(); // At once, or it could undo what the user does next.
    });
    track.noUiSlider.on("slide", ([value]) => {
      if (!isHeld) return; // A key or a click, which the slider reports itself.
      unsent = Math.round(value);
      send();
    });
  }
}

/** Notebook sees keys before we do, and its `:focus` shortcuts heed only the focused element. */
function keepKeys(root) {
  const suppress = (element) => (element.dataset.lmSuppressShortcuts = "true");
  suppress(root);
  root.addEventListener("focusin", (event) => suppress(event.target));
  root.addEventListener("keydown", (event) => event.stopPropagation());
}

function render({ model, el }) {
  const viewer = Math.random().toString(36).slice(2);
  const root = () => el.closest(".h5loupe");
  const crumbs = element("nav", "h5-crumbs");
  const facts = element("span", "h5-facts");
  const changing = element("span", "h5-changing", "File is changing");
  const code = button("Copy code", () => model.send({ kind: "code", viewer }));
  const save = button("Save", () => model.send({ kind: "save" }));
  const screen = button("Full screen", () =>
    document.fullscreenElement ? document.exitFullscreen() : root().requestFullscreen(),
  );
  crumbs.setAttribute("aria-label", "Breadcrumb");
  screen.hidden = !document.fullscreenEnabled;
  el.classList.add("h5-bar");
  el.append(crumbs, facts, changing, code, save, screen);

  function update() {
    const visit = (address) => () => model.send({ kind: "visit", address });
    crumbs.replaceChildren(...model.get("crumbs").map(([name, at]) => button(name, visit(at))));
    crumbs.lastChild.setAttribute("aria-current", "location");
    facts.replaceChildren(...model.get("facts").map((fact) => element("span", "", fact)));
    facts.title = model.get("facts").join("   ");
    changing.hidden = !model.get("changing");
  }

  async function receive(message) {
    if (message.viewer !== viewer) return;
    await copyText(message.text, el);
    code.textContent = "Copied";
    setTimeout(() => (code.textContent = "Copy code"), CONFIRMATION_MS);
  }

  function nameScreenButton() {
    screen.textContent = document.fullscreenElement === root() ? "Exit full screen" : "Full screen";
  }

  // The root is not known until this element has been attached, which gives it a size.
  function adopt() {
    if (!root()) return;
    describe(root());
    reportDrags(root(), model);
  }
  const additions = new MutationObserver(adopt);
  const attached = new ResizeObserver(() => {
    if (!root()) return;
    attached.disconnect();
    keepKeys(root());
    additions.observe(root(), { childList: true, attributeFilter: ["class"], subtree: true });
    adopt();
  });

  update();
  attached.observe(el);
  model.on("change:crumbs change:facts change:changing", update);
  model.on("msg:custom", receive);
  document.addEventListener("fullscreenchange", nameScreenButton);
  return () => {
    attached.disconnect();
    additions.disconnect();
    model.off("change:crumbs change:facts change:changing", update);
    model.off("msg:custom", receive);
    document.removeEventListener("fullscreenchange", nameScreenButton);
  };
}

export default { render };
