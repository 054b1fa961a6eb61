// A group's members as cards, or a model's tensors as a list (state/views/summary.py).

function histogram(card) {
  const bars = element("div", "h5-bars");
  const tallest = Math.max(...card.bars);
  for (const count of card.bars) {
    bars.appendChild(element("i")).style.height =
      `${count && Math.max((100 * count) / tallest, 4)}%`;
  }
  return setAttributes(bars, { "aria-hidden": true });
}

async function thumbnail(buffer) {
  const image = await createImageBitmap(new Blob([buffer], { type: "image/png" }));
  const canvas = element("canvas", image.width < 100 ? "h5-coarse" : "");
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d").drawImage(image, 0, 0);
  image.close();
  return setAttributes(canvas, { "aria-hidden": true });
}

const rangeText = (card) => (card.range ?? "") + (card.partial ? " at first" : "");

async function glance(card, buffers) {
  if (card.error) return [element("p", "h5-failed", card.error)];
  if ("picture" in card) return [await thumbnail(buffers[card.picture])];
  if (!card.range && !card.faults) return [element("p", "", card.text)];
  const range = element("small", "", rangeText(card));
  range.append(card.range && card.faults ? " · " : "", element("span", "h5-failed", card.faults));
  return card.bars.length ? [histogram(card), range] : [range];
}

async function fillCard(item, card, buffers) {
  const preview = element("div", "h5-glance");
  const name = element("div", "h5-card-name");
  preview.append(...(await glance(card, buffers)));
  name.append(icon(card.kind), element("span", "", card.name), ...marks(card));
  item.replaceChildren(preview, name, element("small", "", `${card.extent}  ${card.type}`));
  const title = [card.name, `${card.extent} ${card.type}`, card.link, card.error]
    .filter(Boolean)
    .join("\n");
  setAttributes(item, { title, "aria-label": `${card.name}, ${card.extent} ${card.type}` });
}

function fillTensor(row, card) {
  const faults = card.ready && !card.error ? card.faults || "0" : "";
  const range = element("td", card.error ? "h5-failed" : "", card.error || rangeText(card));
  const spread = element("td");
  if (card.bars?.length) spread.append(histogram(card));
  while (row.cells.length > 1) row.deleteCell(-1);
  row.append(
    setAttributes(element("td", "", card.extent), { title: card.type }),
    element("td", "h5-numeric", card.count),
    range,
    element("td", card.faults ? "h5-numeric h5-failed" : "h5-numeric", faults),
    spread,
  );
}

function emptyCards({ cards }, link) {
  const list = element("div", "h5-cards");
  list.append(...cards.map((card) => asLink(element("div", "h5-card"), card.address, link)));
  return list;
}

function emptyTensors({ cards }, link) {
  const table = element("table", "h5-tensors");
  table.createCaption();
  const titles = ["Tensor", "Shape", "Values", "Range", "NaN", "Histogram"];
  const heading = (title) => element("th", /Values|NaN/.test(title) ? "h5-numeric" : "", title);
  table
    .createTHead()
    .insertRow()
    .append(...titles.map(heading));
  const body = table.createTBody();
  for (const card of cards) {
    const name = element("a");
    name.append(...card.name.split(/(?<=\/)/).flatMap((step) => [step, element("wbr")]));
    body
      .insertRow()
      .insertCell()
      .append(asLink(name, card.address, link));
  }
  return table;
}

/** Previews arrive over several frames. The elements stay, and with them the focus. */
async function fillSummary(box, frame, { buffers, link, isNew }) {
  const isModel = frame.kind === "weights";
  const addresses = frame.cards.map((card) => card.address).join(" ");
  let list = box.firstChild;
  if (isNew || list.dataset.addresses !== addresses) {
    list = (isModel ? emptyTensors : emptyCards)(frame, link);
    list.dataset.addresses = addresses;
  }
  if (isModel) list.caption.textContent = frame.total;
  const items = [...(isModel ? list.tBodies[0] : list).children];
  const fill = isModel ? fillTensor : fillCard;
  for (const [at, card] of frame.cards.entries()) {
    const shown = JSON.stringify(card);
    if (shown !== items[at].shown || "picture" in card) await fill(items[at], card, buffers);
    items[at].shown = shown;
  }
  if (list !== box.firstChild) {
    const hadFocus = box.contains(document.activeElement);
    box.replaceChildren(list);
    if (hadFocus) box.focus({ preventScroll: true });
  }
  box.setAttribute("aria-busy", !frame.cards.every((card) => card.ready));
}
