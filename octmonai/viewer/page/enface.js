// The mean of a slab of depths over the whole volume. It fills in from coarse to fine.

import { askJson, element, latestOnly } from "./api.js";
import { paint, penFor } from "./stage.js";

const MOST_ROWS = 512;

export class EnFace {
  rows = new Map();
  count = 0;
  index = 0;
  canvas = element("en-face");
  fill = latestOnly(() => this.#fetchSome());

  constructor(choose) {
    const pick = (event) => {
      if (event.buttons) choose(Math.floor((1 - event.offsetY / this.canvas.clientHeight) * this.count));
    };
    this.canvas.onpointerdown = this.canvas.onpointermove = pick;
  }

  get slab() {
    return { top: element("top").value, bottom: element("bottom").value };
  }

  get stride() {
    return 2 ** Math.max(Math.ceil(Math.log2(this.count / MOST_ROWS)), 0);
  }

  restart() {
    this.rows = new Map();
    this.fill();
  }

  async #fetchSome() {
    const { rows, stride } = this;
    for (const index of rows.keys()) if (index % stride) rows.delete(index);
    const wanted = Array.from({ length: Math.ceil(this.count / stride) }, (_, n) => n * stride);
    const coarseness = (index) => (index & -index) || 2 ** 30;
    const missing = wanted.filter((index) => !rows.has(index)).sort((a, b) => coarseness(b) - coarseness(a));
    Object.assign(element("filled"), { value: 1 - missing.length / wanted.length, hidden: !missing.length });
    if (!missing.length) return;
    const found = await askJson("en_face", { ...this.slab, indices: missing.slice(0, 32) });
    for (const [index, row] of Object.entries(found)) rows.set(+index, row);
    this.#paint(wanted);
    setTimeout(this.fill, this.pause ?? 0);
  }

  #paint(wanted) {
    let row = this.rows.get(0);
    if (!row) return;
    const width = row.length;
    const values = new Float32Array(wanted.length * width);
    wanted.forEach((index, number) => {
      row = this.rows.get(index) ?? row;
      values.set(row.slice(0, width), (wanted.length - 1 - number) * width);
    });
    const step = Math.ceil(values.length / 3001) | 1;
    const sorted = values.filter((_, at) => at % step === 0).sort();
    const levels = [0.01, 0.995].map((share) => sorted[Math.floor(share * sorted.length)]);
    this.image = paint(values, width, wanted.length, levels);
    this.draw();
  }

  draw() {
    const pen = penFor(this.canvas);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (this.image) pen.drawImage(this.image, 0, 0, width, height);
    pen.fillStyle = "#5eb1e8";
    pen.fillRect(0, (1 - (this.index + 0.5) / this.count) * height - 0.75, width, 1.5);
  }

  // Ticks at the B-scan's edge show the slab.
  overlay = (pen, toScreen, picture) => {
    const [top, bottom] = Object.values(this.slab).map((depth) => toScreen(picture.alines - 0.5, +depth));
    pen.fillStyle = "#5eb1e899";
    if (this.count > 1) pen.fillRect(top[0] - 3, top[1], 3, bottom[1] - top[1]);
  };
}
