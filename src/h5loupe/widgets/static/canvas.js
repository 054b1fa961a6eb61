// The canvas pane: it paints the scenes that Python makes, and reports gestures on them.

const TOOLTIP_GAP = 14;

function render({ model, el }) {
  const canvas = element("canvas");
  const tooltip = element("div");
  const mark = element("div", "h5loupe-mark");
  const windows = new Windows();
  const surfaces = [];
  let scene = { shapes: [], regions: [] };
  let pointer = null;

  canvas.tabIndex = 0;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", "No picture yet");
  tooltip.setAttribute("role", "tooltip");
  tooltip.hidden = mark.hidden = true;
  el.classList.add("h5loupe-canvas");
  el.append(canvas, mark, tooltip);

  function repaint(draggedBox) {
    const ratio = window.devicePixelRatio;
    for (const [side, length] of [
      ["width", el.clientWidth],
      ["height", el.clientHeight],
    ]) {
      const pixels = Math.round(length * ratio);
      if (canvas[side] !== pixels) canvas[side] = pixels;
      canvas.style[side] = `${pixels / ratio}px`;
    }
    const band = [
      { type: "Rectangle", box: draggedBox, fill: "accent", opacity: 0.2 },
      { type: "Rectangle", box: draggedBox, stroke: "accent", width: 1 },
    ];
    const shiftOf = (name) => windows.shift(scene.regions.find((region) => region.name === name));
    paintShapes(canvas, draggedBox ? [...scene.shapes, ...band] : scene.shapes, shiftOf);
  }

  async function paint(header, buffers) {
    // Every view of the model is handed the same header.
    const next = structuredClone(header);
    await load(next.shapes, buffers, surfaces);
    scene = next;
    windows.settle(scene.regions);
    repaint();
    canvas.setAttribute("aria-label", scene.label);
    askAgain();
  }

  function placeTooltip() {
    const beside = (at, size, room) =>
      at + TOOLTIP_GAP + size <= room ? at + TOOLTIP_GAP : Math.max(at - TOOLTIP_GAP - size, 0);
    tooltip.style.left = `${beside(pointer[0], tooltip.offsetWidth, el.clientWidth)}px`;
    tooltip.style.top = `${beside(pointer[1], tooltip.offsetHeight, el.clientHeight)}px`;
  }

  async function hover(gesture, point) {
    pointer = gesture && point;
    if (!pointer) {
      tooltip.hidden = mark.hidden = true;
      return;
    }
    placeTooltip();
    const answer = await link.ask(gesture);
    // A question that a newer one replaced has no answer, and the tooltip should not blink.
    if (!pointer || (!answer && pointer !== point)) return;
    tooltip.textContent = answer?.header.text ?? "";
    tooltip.hidden = !tooltip.textContent;
    placeTooltip();
    const region = scene.regions.find(({ name }) => name === gesture.region);
    mark.hidden = !(region && answer?.header.mark);
    if (mark.hidden) return;
    const [x, y] = windows.pixelsOf(region, answer.header.mark);
    Object.assign(mark.style, { left: `${x}px`, top: `${y}px` });
  }

  const link = connect(model, el, paint);
  const askAgain = watchGestures(canvas, windows, {
    regions: () => scene.regions,
    tell: link.tell,
    hover,
    repaint,
  });
  return link.close;
}

function initialize({ model }) {
  // The first picture is decoded while the views are made.
  awaitGreeting(model, ({ shapes }, buffers) => load(structuredClone(shapes), buffers, []));
}

export default { initialize, render };
