// The top line of the explorer. It also does for the root element what stock widgets cannot:
// full screen, keeping keys from the notebook, and accessible names.

const CONFIRMATION_MS = 1500;

function button(text, action, className = "") {
  const made = element("button", className, text);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/** Give stock controls the names and states that ipywidgets leaves out. */
function describe(root) {
  for (const handle of root.querySelectorAll(".widget-slider [role=slider]")) {
    const name = handle.closest(".widget-slider").querySelector("label").textContent;
    handle.setAttribute("aria-label", name);
  }
  for (const turn of root.querySelectorAll(".h5-turn")) turn.setAttribute("aria-label", turn.title);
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
  const additions = new MutationObserver(() => root() && describe(root()));
  const attached = new ResizeObserver(() => {
    if (!root()) return;
    attached.disconnect();
    root().dataset.lmSuppressShortcuts = "true";
    root().addEventListener("keydown", (event) => event.stopPropagation());
    additions.observe(root(), { childList: true, subtree: true });
    describe(root());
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
