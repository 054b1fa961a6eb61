// The tree and its search box. Python (state/browser.py) says what the rows are.

const ROW_HEIGHT = 24;
const RESULT_HEIGHT = 38;
const INDENT = 12;
const SPARE_ROWS = 40;
const TYPING_MS = 700;

function treeItem(row) {
  const item = element("div", `h5-node h5-node-${row.kind}`);
  const line = element("div", "h5-node-line");
  const twist = row.open === null ? icon(row.kind) : icon(row.open ? "open" : "closed");
  const facts = element("span", "h5-node-facts");
  facts.append(element("span", "", row.extent), " ", element("span", "h5-node-type", row.type));
  line.append(twist, element("span", "h5-node-name", row.name), ...marks(row), " ", facts);
  item.append(line);
  if (row.folder) item.append(element("div", "h5-node-context", row.reason || row.folder));
  // Deep levels are indented less, to leave room for their names.
  const indent = INDENT * Math.min(row.level - 1, 5) + 3 * Math.max(row.level - 6, 0);
  item.style.paddingLeft = `${4 + indent}px`;
  const remarks = [row.link, row.loop, row.error, row.folder && `in ${row.folder}`, row.reason];
  return setAttributes(item, {
    role: "treeitem",
    title: [row.name, `${row.extent} ${row.type}`, ...remarks].filter(Boolean).join("\n"),
    "aria-level": row.level,
    "aria-posinset": row.position,
    "aria-setsize": row.siblings,
    "aria-expanded": row.open,
  });
}

function render({ model, el }) {
  const input = element("input", "h5-search");
  const above = element("div", "h5-tree-bar");
  const box = element("div", "h5-tree");
  const contents = element("div", "h5-tree-rows");
  const progress = element("div", "h5-tree-bar");
  const below = element("div", "h5-tree-bar");
  const status = element("span");
  const id = `h5-row-${Math.random().toString(36).slice(2)}`;
  const stop = plainButton("Stop", () => link.tell({ type: "stop" }), "Stop searching");
  const hidden = plainButton("", () => link.tell({ type: "hidden", shown: !frame.hidden.shown }));
  const up = plainButton("", () => link.tell({ type: "choose", address: frame.top.address }));
  setAttributes(input, { type: "search", placeholder: "Search paths and attributes" });
  setAttributes(input, { "aria-label": "Search", spellcheck: false });
  setAttributes(box, { role: "tree", tabindex: 0, "aria-label": "Contents" });
  status.setAttribute("aria-live", "polite");
  above.append(up);
  progress.append(status, stop);
  below.append(hidden);
  above.hidden = progress.hidden = below.hidden = true;
  box.append(contents);
  el.classList.add("h5-tree-pane");
  el.append(input, above, progress, box, below);

  let frame = { total: 0, first: 0, rows: [] };
  let items = new Map();
  let cursor = 0;
  let reportedVisit;
  let awaitedStamp = null;
  let typed = { prefix: "", at: 0 };
  const keys = [];
  const [down] = scrollAxes(box, place);
  const link = connect(model, el, paint);
  const pulls = pacedPulls(link);
  const rowAt = (index) => frame.rows[index - frame.first];

  function paint(next) {
    const isVisit = next.visit !== frame.visit;
    // Groups may have opened above the cursor, which stays on its node.
    const stays = next.rows.findIndex((row) => row.address === rowAt(cursor)?.address);
    frame = next;
    if (isVisit || frame.stamp === awaitedStamp) awaitedStamp = null;
    paintBars();
    down.configure(frame.total, [frame.query ? RESULT_HEIGHT : ROW_HEIGHT]);
    contents.style.height = `${down.extent}px`;
    down.scrollTo(isVisit && frame.query ? 0 : down.offset);
    if (isVisit) cursor = frame.reveal ?? 0;
    else if (stays >= 0) cursor = frame.first + stays;
    cursor = down.clamp(cursor);
    if (isVisit) down.reveal(cursor, { centre: true });
    paintRows();
    pulls.next();
    pressWaitingKeys();
  }

  function paintBars() {
    if (document.activeElement !== input) input.value = frame.query;
    above.hidden = !frame.top;
    up.textContent = up.title = frame.top ? `Up to ${frame.top.path}` : "";
    status.textContent = frame.status;
    stop.hidden = !frame.running;
    below.hidden = !frame.hidden?.count;
    hidden.textContent = frame.hidden?.shown
      ? "Hide internals"
      : `Show ${frame.hidden?.count} hidden`;
    progress.hidden = !frame.status;
  }

  /** A row that has not changed keeps its element, so that a click on it is never lost. */
  function paintRows() {
    const old = items;
    items = new Map();
    for (const row of frame.rows) {
      const key = JSON.stringify({ ...row, parent: 0, siblings: 0 });
      items.set(key, old.get(key) ?? treeItem(row));
    }
    for (const [key, item] of old) if (!items.has(key)) item.remove();
    [...items.values()].forEach((item, at) => {
      const { address, siblings } = frame.rows[at];
      item.dataset.index = frame.first + at;
      item.style.height = `${down.size(0)}px`;
      setAttributes(item, {
        "aria-selected": address === frame.selected,
        "aria-setsize": siblings,
      });
      if (contents.children[at] !== item)
        contents.insertBefore(item, contents.children[at] ?? null);
    });
    place();
  }

  function place() {
    for (const item of items.values()) {
      const index = Number(item.dataset.index);
      item.style.top = `${down.place(index)}px`;
      item.classList.toggle("h5-cursor", index === cursor);
      setAttributes(item, { id: index === cursor ? id : null });
    }
    setAttributes(box, { "aria-activedescendant": rowAt(cursor) ? id : null });
    const [first, last] = down.span(SPARE_ROWS);
    const isEnough = isCovered(down.span(SPARE_ROWS / 4), frame.first, frame.rows.length);
    if (!isEnough || frame.visit !== reportedVisit) {
      reportedVisit = frame.visit;
      pulls.want({ first, count: Math.max(last - first, 100), visit: frame.visit });
    }
  }

  function moveTo(index) {
    cursor = down.clamp(index);
    down.reveal(cursor);
    place();
  }

  function fold(row, open) {
    awaitedStamp = Math.random();
    link.tell({ type: "fold", address: row.address, open, stamp: awaitedStamp });
  }

  function choose(row) {
    if (row.open === false || (row.open && row.address === frame.selected)) fold(row, !row.open);
    link.tell({ type: "choose", address: row.address });
  }

  function search(text) {
    input.value = text;
    link.tell({ type: "search", text });
  }

  async function typeAhead(letter) {
    const prefix = (Date.now() - typed.at < TYPING_MS ? typed.prefix : "") + letter;
    typed = { prefix, at: Date.now() };
    const answer = await link.ask({ type: "find", prefix, start: cursor + (prefix.length === 1) });
    if (Number.isInteger(answer?.header.row)) moveTo(answer.header.row);
  }

  const page = () => Math.max(Math.floor(down.room / down.size(0)) - 1, 1);
  const actions = {
    ArrowDown: () => moveTo(cursor + 1),
    ArrowUp: () => (cursor ? moveTo(cursor - 1) : frame.query && input.focus()),
    PageDown: () => moveTo(cursor + page()),
    PageUp: () => moveTo(cursor - page()),
    Home: () => moveTo(0),
    End: () => moveTo(frame.total),
    ArrowRight: (row) => (row.open ? moveTo(cursor + 1) : row.open === false && fold(row, true)),
    ArrowLeft: (row) => {
      if (row.open) fold(row, false);
      else if (row.parent >= 0) moveTo(row.parent);
      else if (frame.top) up.click();
    },
    Enter: choose,
    " ": choose,
  };

  /** Keys that are pressed faster than rows arrive wait for the row that they are meant for. */
  function pressWaitingKeys() {
    while (keys.length && frame.total) {
      const [action, row] = [actions[keys[0]], rowAt(cursor)];
      const needsRow = action.length > 0;
      if (awaitedStamp || (needsRow && !row)) return moveTo(cursor);
      keys.shift();
      action(row);
    }
    keys.length = 0;
  }

  box.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (actions[event.key]) keys.push(event.key);
    else if (event.key === "/") input.focus();
    else if (event.key === "Escape" && frame.query) search("");
    else if (event.key.length === 1) typeAhead(event.key);
    else return;
    event.preventDefault();
    pressWaitingKeys();
  });
  box.addEventListener("click", (event) => {
    const item = event.target.closest("[role=treeitem]");
    if (!item) return;
    cursor = Number(item.dataset.index);
    const row = rowAt(cursor);
    keys.length = 0;
    if (event.target.closest(".h5-icon-open, .h5-icon-closed")) fold(row, !row.open);
    else choose(row);
    place();
  });
  input.addEventListener("input", () => search(input.value));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") search("");
    else if (event.key === "ArrowDown") box.focus();
    else if (event.key === "Enter" && frame.query && rowAt(cursor)) choose(rowAt(cursor));
    else return;
    event.preventDefault();
  });
  // The details may grow over the row that was just chosen.
  let room = 0;
  const sizes = new ResizeObserver(() => {
    const start = down.start(cursor) - down.offset;
    if (frame.total && start >= 0 && start < room) moveTo(cursor);
    room = down.room;
  });
  sizes.observe(box);
  return () => {
    sizes.disconnect();
    link.close();
  };
}

export default { render };
