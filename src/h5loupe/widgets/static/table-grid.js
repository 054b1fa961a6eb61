// A table of any size, of which only a window is in the page (state/views/table.py).

const CELL_HEIGHT = 22;
const CELL_PADDING = 18;
const SPARE = [16, 4];
const WIDEST_COLUMN = 56;

function characterWidth(target) {
  const context = document.createElement("canvas").getContext("2d");
  const { fontSize, fontFamily } = getComputedStyle(target);
  context.font = `${fontSize} ${fontFamily}`;
  return context.measureText("0".repeat(20)).width / 20;
}

function gridCell(role, width, ...texts) {
  const cell = element("div");
  cell.append(...texts);
  cell.style.width = `${width}px`;
  return setAttributes(cell, { role });
}

/** The window of cells as rows, the first of which holds the headings. */
function gridRows(frame, [down, across], letter) {
  const [top, left] = frame.origin;
  const longest = (texts) => Math.max(...texts.map((text) => text.length), 0);
  const coordinateWidth = Math.min(longest([...frame.titles, ...frame.coordinates]), 28) * letter;
  const indexWidth = longest(frame.indices) * letter;
  const lines = 1 + frame.columns.some(([index, name]) => index && name);
  down.inset = CELL_HEIGHT + 15 * (lines - 1);
  across.inset = frame.indices.length
    ? Math.ceil(Math.max(indexWidth, 2 * letter) + (coordinateWidth && coordinateWidth + 10)) +
      CELL_PADDING
    : 0;

  function row(index, heading, cells) {
    const made = setAttributes(element("div"), { role: "row", "aria-rowindex": index + 2 });
    const body = element("div", "h5-cells");
    cells.forEach((cell, at) => {
      cell.setAttribute("aria-colindex", left + at + 2);
      cell.classList.toggle("h5-numeric", frame.numeric[at]);
    });
    body.append(...cells);
    made.append(...(across.inset ? [heading] : []), body);
    return made;
  }

  const pair = (index, name) => [element("small", "", index), " ", element("span", "", name)];
  const corner = gridCell("columnheader", across.inset, ...pair(frame.titles[1], frame.titles[0]));
  corner.className = "h5-corner";
  corner.title = frame.titles.filter(Boolean).join(" by ");
  const headings = frame.columns.map((heading, at) => {
    const cell = gridCell("columnheader", across.size(left + at), ...pair(...heading));
    return setAttributes(cell, { title: heading[1] || null });
  });
  const head = row(-1, corner, headings);
  head.className = "h5-grid-head";
  head.style.height = `${down.inset}px`;
  const body = frame.cells.map((texts, at) => {
    const heading = gridCell(
      "rowheader",
      across.inset,
      ...pair(frame.indices[at], frame.coordinates[at]),
    );
    const cells = texts.map((text, column) => {
      const shown = frame.numeric[column] ? text.trimEnd() : text;
      const content = frame.links?.[at][column] ? element("a", "", text) : shown;
      const cell = gridCell("gridcell", across.size(left + column), content);
      if (shown !== text) cell.style.paddingRight = `calc(8px + ${text.length - shown.length}ch)`;
      return cell;
    });
    return row(top + at, heading, cells);
  });
  return [head, ...body];
}

/** The line under the table: where to jump to, the whole of the current cell, and Copy. */
function gridBar(jump, copy) {
  const bar = element("div", "h5-table-bar");
  const inputs = ["row", "column"].map((noun, axis) => {
    const input = element("input");
    input.addEventListener("keydown", (event) => event.key === "Enter" && jump(axis, input.value));
    return setAttributes(input, { "aria-label": `Go to ${noun}`, placeholder: `Go to ${noun}` });
  });
  const message = setAttributes(element("span", "h5-cell-text"), { "aria-live": "polite" });
  bar.append(...inputs, message, plainButton("Copy cells", copy));
  return {
    bar,
    inputs,
    say(text, failed = false) {
      message.textContent = message.title = text;
      message.classList.toggle("h5-failed", failed);
    },
  };
}

function gridPainter(link) {
  const root = element("div", "h5-table-body");
  const box = element("div", "h5-grid");
  const contents = element("div", "h5-grid-rows");
  const id = `h5-cell-${Math.random().toString(36).slice(2)}`;
  const { bar, inputs, say } = gridBar(jump, copy);
  const axes = scrollAxes(box, place);
  const [down, across] = axes;
  const pulls = pacedPulls(link);
  let frame = {};
  let widths = [];
  let [cursor, anchor] = [
    [0, 0],
    [0, 0],
  ];
  let isMarked = false;
  setAttributes(box, {
    role: "grid",
    tabindex: 0,
    "aria-multiselectable": true,
    "aria-readonly": true,
  });
  box.append(contents);
  root.append(box, bar);

  const marked = () =>
    [0, 1].map((axis) => {
      const ends = [cursor[axis], anchor[axis]];
      return [Math.min(...ends), Math.max(...ends) + 1];
    });
  const inWindow = (table, [row, column]) =>
    table?.[row - frame.origin[0]]?.[column - frame.origin[1]];

  function paint(next) {
    if (next.error) return fail(next);
    const [isNew, isOther] = [next.key !== frame.key, next.label !== frame.label];
    frame = next;
    if (isNew) {
      [widths, cursor, anchor, isMarked] = [[], [0, 0], [0, 0], false];
      for (const axis of axes) axis.offset = 0;
      for (const input of inputs) input.value = "";
    }
    layOut(isNew);
    setAttributes(box, { "aria-rowcount": down.count + 1, "aria-colcount": across.count + 1 });
    inputs[0].hidden = down.count < 2;
    inputs[1].hidden = across.count < 2 || frame.ragged || !frame.columns[0][0];
    place();
    mark();
    if (isOther) describeCell();
    box.setAttribute("aria-label", frame.label);
    pulls.next();
  }

  /** The window cannot be read. The rest of the table may well be. */
  function fail({ key, error }) {
    if (key !== frame.key) return link.pull({});
    frame = { ...frame, cells: [], label: "" };
    const alert = setAttributes(element("p", "h5-note", error), { role: "alert" });
    Object.assign(alert.style, { width: `${box.clientWidth}px`, height: `${box.clientHeight}px` });
    contents.replaceChildren(alert);
    pulls.next();
  }

  /** Columns only ever widen, and what the user was looking at stays in sight when they do. */
  function layOut(isNew) {
    const [first, stop] = isNew ? [0, 0] : across.span();
    const within = across.offset - across.start(first);
    const wasAtEnd =
      across.offset > 0 && across.offset + across.room >= across.start(across.count) - 1;
    const before = across.start(stop);
    const letter = characterWidth(box);
    const most = Math.max(
      frame.size[1] === 1 ? (box.clientWidth - 110) / letter : 0,
      WIDEST_COLUMN,
    );
    const count = frame.ragged && !isNew ? Math.max(frame.size[1], across.count) : frame.size[1];
    widths = frame.widths.map((width, at) => Math.max(width || 8, widths[at] ?? 3));
    down.configure(frame.size[0], [CELL_HEIGHT]);
    across.configure(
      count,
      widths.map((width) => Math.ceil(Math.min(width, most) * letter) + CELL_PADDING),
    );
    contents.replaceChildren(...gridRows(frame, axes, letter));
    contents.style.height = `${down.inset + down.extent}px`;
    contents.style.width = `${across.inset + across.extent}px`;
    down.scrollTo(down.offset);
    across.scrollTo(wasAtEnd && !frame.ragged ? Infinity : across.start(first) + within);
    const wasInSight = isMarked && cursor[1] >= first && cursor[1] < stop;
    if (wasInSight && across.start(stop) !== before) across.reveal(cursor[1]);
  }

  function place() {
    if (!frame.cells) return;
    const [top, left] = frame.origin;
    contents.querySelectorAll("[role=row]").forEach((row, at) => {
      if (at) row.style.top = `${down.inset + down.place(top + at - 1)}px`;
      row.lastChild.style.left = `${across.inset + across.place(left)}px`;
    });
    const held = [frame.cells.length, frame.columns.length];
    const needed = axes.map((axis, at) =>
      axis.span(SPARE[at] >> 2).map((end) => Math.min(end, frame.size[at])),
    );
    if (!needed.every((span, at) => isCovered(span, frame.origin[at], held[at]))) {
      pulls.want({ key: frame.key, rows: down.span(SPARE[0]), columns: across.span(SPARE[1]) });
    }
  }

  function mark() {
    const [rows, columns] = marked();
    for (const cell of contents.querySelectorAll("[role=gridcell]")) {
      const [row, column] = positionOf(cell);
      const isInside =
        row >= rows[0] && row < rows[1] && column >= columns[0] && column < columns[1];
      const isCursor = row === cursor[0] && column === cursor[1];
      setAttributes(cell, {
        "aria-selected": (isMarked && isInside) || null,
        id: isCursor ? id : null,
      });
    }
    setAttributes(box, {
      "aria-activedescendant": inWindow(frame.cells, cursor) === undefined ? null : id,
    });
  }

  function positionOf(cell) {
    return [cell.closest("[role=row]").ariaRowIndex - 2, cell.ariaColIndex - 2];
  }

  /** A text may be cut short in its cell, so the line below gives all of it. */
  async function describeCell() {
    const [row, column] = cursor;
    say("");
    if (!isMarked || frame.numeric[column - frame.origin[1]]) return;
    const answer = await link.ask({
      type: "cell",
      rows: [row, row + 1],
      columns: [column, column + 1],
    });
    if (answer && row === cursor[0] && column === cursor[1]) say(answer.header.text);
  }

  function moveTo(position, { extend = false, centre = false } = {}) {
    cursor = axes.map((axis, at) => axis.clamp(position[at]));
    if (!extend) anchor = cursor;
    isMarked = true;
    axes.forEach((axis, at) => axis.reveal(cursor[at], { centre }));
    place();
    mark();
    describeCell();
  }

  async function jump(axis, text) {
    const answer = await link.ask({ type: "locate", axis, text });
    if (!answer) return;
    if (answer.header.error) return say(answer.header.error, true);
    moveTo(cursor.with(axis, answer.header.position), { centre: true });
    box.focus({ preventScroll: true });
  }

  /** With nothing marked, the whole table. */
  async function copy() {
    const [rows, columns] = isMarked ? marked() : axes.map((axis) => [0, axis.count]);
    const answer = await link.ask({ type: "copy", rows, columns });
    if (!answer) return;
    if (answer.header.error) return say(answer.header.error, true);
    await copyText(answer.header.text, bar);
    box.focus({ preventScroll: true });
    say(answer.header.said);
  }

  function followLink() {
    const address = inWindow(frame.links, cursor);
    if (address) link.tell({ type: "choose", address });
  }

  function destination({ key, ctrlKey, metaKey }) {
    const [row, column] = cursor;
    const far = ctrlKey || metaKey;
    const step = far ? Infinity : 1;
    const page = Math.max(Math.floor(down.room / CELL_HEIGHT) - 1, 1);
    return {
      ArrowUp: [row - step, column],
      ArrowDown: [row + step, column],
      ArrowLeft: [row, column - step],
      ArrowRight: [row, column + step],
      PageUp: [row - page, column],
      PageDown: [row + page, column],
      Home: [far || across.count === 1 ? 0 : row, 0],
      End: [far || across.count === 1 ? Infinity : row, Infinity],
    }[key];
  }

  box.addEventListener("keydown", (event) => {
    const command = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
    const position = event.altKey ? null : destination(event);
    if (position) moveTo(position, { extend: event.shiftKey });
    else if (event.key === "Enter") followLink();
    else if (command === "c") copy();
    else if (command === "a") {
      [cursor, anchor, isMarked] = [[0, 0], axes.map((axis) => axis.count - 1), true];
      mark();
    } else return;
    event.preventDefault();
  });
  box.addEventListener("pointerdown", (event) => {
    const cell = event.target.closest("[role=gridcell]");
    if (cell && event.button === 0) moveTo(positionOf(cell), { extend: event.shiftKey });
  });
  box.addEventListener("pointerover", (event) => {
    const cell = event.target.closest("[role=gridcell]");
    if (cell && event.buttons === 1 && isMarked) moveTo(positionOf(cell), { extend: true });
  });
  box.addEventListener("click", (event) => event.target.closest("a") && followLink());
  return { root, paint };
}
