// Paints the shapes of render/scene.py.

const THEME = {
  text: "--h5-fg",
  muted: "--h5-muted",
  border: "--h5-line",
  panel: "--h5-panel",
  background: "--h5-bg",
  accent: "--h5-accent",
  warning: "--jp-warn-color1",
  error: "--h5-error",
};
const MISSING_COLOUR = "#e08a1e";

/** By the buffer that they were decoded from. */
const bitmaps = new WeakMap();

/**
 * Give each shape the pixels or the points that it refers to, so that painting need not wait.
 * `surfaces` keeps drawing surfaces for the next frame: new ones would keep the collector busy.
 */
async function load(shapes, buffers, surfaces) {
  const bytes = ({ buffer }) => {
    const view = buffers[buffer];
    return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  };
  const loading = shapes.map(async (shape) => {
    if (shape.shapes) await load(shape.shapes, buffers, surfaces);
    // A copy, because a Float32Array must start at a multiple of four bytes.
    if (shape.points) shape.points = new Float32Array(bytes(shape.points).slice().buffer);
    if (shape.data) {
      const view = buffers[shape.data.buffer];
      if (!bitmaps.has(view)) bitmaps.set(view, createImageBitmap(new Blob([view])));
      shape.image = await bitmaps.get(view);
    }
    if (shape.indices) {
      const { image, pen } = surfaceFor(shape.indices, surfaces);
      lookUp(bytes(shape.indices), bytes(shape.palette), image);
      pen.putImageData(image, 0, 0);
      shape.image = pen.canvas;
    }
  });
  await Promise.all(loading);
}

function surfaceFor({ buffer, shape: [height, width] }, surfaces) {
  const last = surfaces[buffer]?.image;
  if (last?.width !== width || last?.height !== height) {
    const pen = new OffscreenCanvas(width, height).getContext("2d");
    surfaces[buffer] = { image: new ImageData(width, height), pen };
  }
  return surfaces[buffer];
}

function lookUp(indices, palette, image) {
  const colours = new Uint32Array(palette.slice().buffer);
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < indices.length; i++) pixels[i] = colours[indices[i]];
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {object[]} shapes after `load`
 * @param {(region: string) => number[] | undefined} shiftOf
 *   [x scale, x offset, y scale, y offset] for a region that was zoomed since the scene was made
 */
function paintShapes(canvas, shapes, shiftOf) {
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const ratio = window.devicePixelRatio;
  const { fontFamily } = style;
  const theme = {};
  const colour = (name) =>
    name in THEME
      ? (theme[name] ??= style.getPropertyValue(THEME[name]).trim() || MISSING_COLOUR)
      : name;
  const snap = (length) => Math.round(length * ratio) / ratio;

  function moved([x, y, width, height], [sx, dx, sy, dy]) {
    return [x * sx + dx, y * sy + dy, width * sx, height * sy];
  }

  function snapped([x, y, width, height]) {
    return [snap(x), snap(y), snap(x + width) - snap(x), snap(y + height) - snap(y)];
  }

  function finishPath({ fill, stroke, width, dashed }) {
    if (fill) {
      pen.fillStyle = colour(fill);
      pen.fill();
    }
    if (stroke) {
      pen.strokeStyle = colour(stroke);
      pen.lineWidth = width;
      pen.setLineDash(dashed ? [4, 3] : []);
      pen.stroke();
    }
  }

  function fitted(text, room) {
    if (room === null || pen.measureText(text).width <= room) return text;
    const letters = [...text].slice(0, room / 2);
    while (letters.length && pen.measureText(`${letters.join("")}…`).width > room) letters.pop();
    return `${letters.join("")}…`;
  }

  function bitmap({ image, box, smooth }, shift) {
    pen.imageSmoothingEnabled = Boolean(smooth);
    pen.drawImage(image, ...snapped(moved(box, shift)));
  }

  const painters = {
    Bitmap: bitmap,
    IndexedBitmap: bitmap,
    Rectangle(shape, shift) {
      const box = moved(shape.box, shift);
      pen.lineJoin = "miter";
      pen.rect(...(shape.stroke ? box : snapped(box)));
      finishPath(shape);
    },
    Polyline(shape, [sx, dx, sy, dy]) {
      let down = false;
      for (let i = 0; i < shape.points.length; i += 2) {
        const [x, y] = [shape.points[i] * sx + dx, shape.points[i + 1] * sy + dy];
        const known = Number.isFinite(x + y);
        if (known) pen[down ? "lineTo" : "moveTo"](x, y);
        down = known;
      }
      pen.lineJoin = "bevel";
      finishPath(shape);
    },
    Dots({ points, fill, radius }, [sx, dx, sy, dy]) {
      pen.fillStyle = colour(fill);
      for (let i = 0; i < points.length; i += 2) {
        pen.beginPath();
        pen.arc(points[i] * sx + dx, points[i + 1] * sy + dy, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    },
    Text(shape) {
      pen.font = `${shape.bold ? 600 : 400} ${shape.size}px ${fontFamily}`;
      pen.fillStyle = colour(shape.colour);
      pen.textAlign = shape.align;
      pen.textBaseline = "middle";
      pen.translate(snap(shape.x), snap(shape.y));
      if (!shape.upright) pen.rotate(-Math.PI / 2);
      pen.fillText(fitted(shape.text, shape.max_width), 0, 0);
    },
    Clipped(shape, shift) {
      pen.rect(...snapped(shape.box));
      pen.clip();
      paintAll(shape.shapes, shiftOf(shape.region) ?? shift);
    },
  };

  function paintAll(list, shift) {
    for (const shape of list) {
      pen.save();
      pen.beginPath();
      pen.globalAlpha = shape.opacity ?? 1;
      painters[shape.type](shape, shift);
      pen.restore();
    }
  }

  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.clearRect(0, 0, canvas.width / ratio, canvas.height / ratio);
  paintAll(shapes, [1, 0, 1, 0]);
}
