// Draws one or two pictures, with their zoom, scale bar and marks.

const UNCERTAINTY_DB = [0, 10];
const TITLES = { dopu: "DOPU, blue 0 to red 1", retardation: "retardation, blue 0° to red 90°", axis: "optic axis", uncertainty: "uncertainty, white 10 dB" };

export function paint(values, width, height, [black, white], colours = []) {
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const gain = 255 / (white - black || 1);
  for (let at = 0; at < pixels.length; at++) {
    pixels[at] = 0xff000000 | (colours.length
      ? colours[3 * at] | (colours[3 * at + 1] << 8) | (colours[3 * at + 2] << 16)
      : 0x010101 * (Math.min(Math.max((values[at] - black) * gain, 0), 255) | 0));
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Sizes a canvas to its place on the screen, and returns a pen that counts in CSS pixels.
export function penFor(canvas) {
  const size = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.fillStyle = "#000";
  pen.fillRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  return pen;
}

export class Stage {
  pictures = [];
  levels = [0, 1];
  wiping = false;
  wiper = 0.5;
  overlays = []; // functions of (pen, toScreen)

  constructor(canvas, spacing) {
    Object.assign(this, { canvas, spacing });
    this.fit();
  }

  fit() {
    this.zoom = 1;
    this.corner = [0, 0]; // of what is seen, as shares of the picture
  }

  get paneWidth() {
    return this.canvas.clientWidth / (this.wiping ? 1 : this.pictures.length || 1);
  }

  // The picture under a point of the canvas, and the A-line and depth there.
  locate(x, y) {
    const width = this.paneWidth;
    const which = this.wiping ? +(x > this.wiper * width) : Math.floor(x / width);
    const picture = this.pictures[Math.min(Math.max(which, 0), this.pictures.length - 1)];
    const shares = [(x % width) / width, y / this.canvas.clientHeight];
    const [across, down] = shares.map((share, axis) => this.corner[axis] + share / this.zoom);
    return { picture, shares, aline: across * picture.alines - 0.5, depth: down * picture.depths - 0.5 };
  }

  pan(dx, dy) {
    const moves = [dx / this.paneWidth, dy / this.canvas.clientHeight];
    this.corner = this.corner.map((at, axis) => Math.min(Math.max(at - moves[axis] / this.zoom, 0), 1 - 1 / this.zoom));
    this.draw();
  }

  zoomBy(factor, shares = [0.5, 0.5]) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), 40);
    this.corner = this.corner.map((at, axis) => at + shares[axis] * (1 / this.zoom - 1 / zoom));
    this.zoom = zoom;
    this.pan(0, 0);
  }

  draw() {
    const pen = penFor(this.canvas);
    const [width, height] = [this.paneWidth, this.canvas.clientHeight];
    this.pictures.forEach((picture, number) => {
      const left = this.wiping ? 0 : number * width;
      const start = this.wiping ? number * this.wiper * width : left;
      const [wide, high] = [width * this.zoom, height * this.zoom];
      const toScreen = (aline, depth) => [
        left + ((aline + 0.5) / picture.alines - this.corner[0]) * wide,
        ((depth + 0.5) / picture.depths - this.corner[1]) * high,
      ];
      pen.save();
      pen.beginPath();
      pen.rect(start, 0, left + width - start, height);
      pen.clip();
      pen.drawImage(this.#painted(picture), ...toScreen(-0.5, -0.5), wide, high);
      this.overlays.forEach((overlay) => overlay(pen, toScreen, picture));
      this.#caption(pen, picture, start, this.wiping && !number ? this.wiper * width : left + width);
      if (!number) this.#scaleBar(pen, [wide / picture.alines, high / picture.depths], height);
      pen.restore();
      if (number) {
        pen.fillStyle = this.wiping ? "#5eb1e8" : "#12161b";
        pen.fillRect(start - 1, 0, 2, height);
        if (this.wiping) pen.fillRect(start - 4, height / 2 - 20, 8, 40);
      }
    });
  }

  #painted(picture) {
    const levels = picture.layer === "uncertainty" ? UNCERTAINTY_DB : this.levels;
    if (picture.paintedFor !== levels) {
      picture.painted = paint(picture.values, picture.alines, picture.depths, levels, picture.colours);
      picture.paintedFor = levels;
    }
    return picture.painted;
  }

  #caption(pen, picture, left, right) {
    let [x, y] = [left + 10, 10];
    [TITLES[picture.layer] ?? picture.layer, ...picture.marks].forEach((text, number) => {
      if (number && x + pen.measureText(text).width + 16 > right) [x, y] = [left + 10, y + 24];
      x += label(pen, text, x, y, number ? "#f0b849" : "#dde3ea") + 5;
    });
  }

  // Each axis has its own bar, since pixels are seldom square. Without a size it counts pixels.
  #scaleBar(pen, pixelSizes, height) {
    [this.spacing[2], this.spacing[1]].forEach((micrometres, axis) => {
      const perUnit = pixelSizes[axis] / (micrometres ?? 1);
      const decade = 10 ** Math.floor(Math.log10(120 / perUnit));
      const units = [5, 2, 1].map((n) => n * decade).find((n) => n * perUnit <= 120);
      const length = units * perUnit;
      const text = `${+units.toPrecision(2)} ${micrometres ? "µm" : "px"}`;
      pen.fillStyle = "#fff";
      if (axis) pen.fillRect(16, height - 16 - length, 2, length);
      else pen.fillRect(16, height - 18, length, 2);
      label(pen, text, axis ? 10 : length + 22, height - (axis ? length + 40 : 27), "#fff");
    });
  }
}

function label(pen, text, x, y, colour) {
  pen.font = "600 12px system-ui, sans-serif";
  const width = pen.measureText(text).width + 12;
  pen.fillStyle = "#000b";
  pen.fillRect(x, y, width, 20);
  pen.fillStyle = colour;
  pen.fillText(text, x + 6, y + 14);
  return width;
}
