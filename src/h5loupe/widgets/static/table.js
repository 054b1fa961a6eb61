// The pane of the table, text and summary views: it hands each frame to the painter of its kind.

/** Buttons and a number box for the page. It is hidden when there is only one. */
function pager(link) {
  const bar = element("div", "h5-table-bar h5-pager");
  const input = setAttributes(element("input"), { "aria-label": "Page", inputmode: "numeric" });
  const total = element("span");
  let [page, count] = [0, 1];
  const turn = (to) => {
    page = Math.max(0, Math.min(to, count - 1));
    link.tell({ type: "page", page });
  };
  const back = plainButton("‹ Previous", () => turn(page - 1), "Previous page");
  const on = plainButton("Next ›", () => turn(page + 1), "Next page");
  input.addEventListener("change", () => turn((parseInt(input.value.replace(/\D/g, "")) || 1) - 1));
  bar.append(back, element("span", "", "Page"), input, total, on);
  return {
    bar,
    step: (by) => (count > 1 ? turn(page + by) : link.tell({ type: "step", count: by })),
    show(frame) {
      [page, count] = frame.page ?? [0, 1];
      bar.hidden = count < 2;
      input.value = page + 1;
      total.textContent = `of ${count.toLocaleString("en")}`;
      back.setAttribute("aria-disabled", page === 0);
      on.setAttribute("aria-disabled", page === count - 1);
    },
  };
}

/** A painter of whole pages. `fill` puts a frame into the box that scrolls. */
function pagePainter(link, fill) {
  const root = element("div", "h5-table-body");
  const box = setAttributes(element("div", "h5-page"), { role: "region", tabindex: 0 });
  const pages = pager(link);
  let shown = "";
  box.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || event.shiftKey) return;
    event.preventDefault();
    pages.step(by);
  });
  root.append(box, pages.bar);
  return {
    root,
    async paint(frame, buffers) {
      const isNew = shown !== (shown = `${frame.label} ${frame.page} ${frame.kind}`);
      await fill(box, frame, { buffers, link, isNew });
      pages.show(frame);
      if (isNew) box.scrollTo(0, 0);
      box.setAttribute("aria-label", frame.label);
    },
  };
}

function render({ model, el }) {
  el.classList.add("h5-table-pane");
  const link = connect(model, el, paint);
  const text = pagePainter(link, fillText);
  const summary = pagePainter(link, fillSummary);
  const painters = { grid: gridPainter(link), text, note: text, cards: summary, weights: summary };

  function paint(frame, buffers) {
    const painter = painters[frame.kind];
    if (el.firstChild !== painter.root) {
      const hadFocus = el.contains(document.activeElement);
      el.replaceChildren(painter.root);
      if (hadFocus) painter.root.firstChild.focus({ preventScroll: true });
    }
    return painter.paint(frame, buffers);
  }

  return () => link.close();
}

export default { render };
