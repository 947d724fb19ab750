// The boundaries and measures of a retina, and dragging them.

import { ask, askJson, download, element, latestOnly, report } from "./api.js";

const COLOURS = ["#29b6f6", "#ffb300", "#ff3d3d"];
const GRAB_PIXELS = 12;

export class Retina {
  state = null;
  history = [];
  update = latestOnly(() => this.#fetch());

  // `query` gives the present request, and `choose` goes to a B-scan.
  constructor(stage, query, choose) {
    Object.assign(this, { stage, query, choose });
    element("retina").onchange = this.update;
    element("undo").onclick = () => this.undo().catch(report);
    element("save-table").onclick = () => this.#save().catch(report);
    addEventListener("beforeunload", (event) => element("unsaved").hidden || event.preventDefault());
  }

  get fovea() {
    const aline = this.state.given_fovea ?? this.state.measures.fovea_aline;
    return aline === "" ? null : aline;
  }

  #isShownOn(picture) {
    return element("retina").checked && this.state?.rows && this.state.index === picture.index;
  }

  async #fetch() {
    element("retina-tools").hidden = !element("retina").checked;
    const query = this.query();
    if (element("retina").checked && !this.dragging) this.#show(await askJson("boundaries", query), query.index);
    else this.stage.draw();
  }

  #show(state, index) {
    this.state = { ...state, index };
    const found = state.measures ?? {};
    const unit = found.unit === "um" ? "µm" : "px";
    const rows = [["Mean choroid", found.mean, unit], ["Subfoveal", found.subfoveal, unit], ["Area, 3 mm", found.area, "mm²"], ["Vascularity", found.cvi, ""]];
    const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    element("measures").replaceChildren(
      ...rows.flatMap(([name, value, own]) => [cell("dt", name), cell("dd", value ? `${value} ${own}` : "–")]),
    );
    element("flags").textContent = state.rows ? state.flags.join(" ") : "No retina is seen in this B-scan.";
    element("unsaved").hidden = !state.unsaved;
    element("undo").disabled = !this.history.length;
    this.stage.draw();
  }

  overlay = (pen, toScreen, picture) => {
    if (!this.#isShownOn(picture)) return;
    this.toScreen = toScreen;
    pen.lineWidth = 1.5;
    this.state.rows.forEach((line, number) => {
      pen.beginPath();
      line.forEach((depth, aline) => {
        if (depth !== null) pen[line[aline - 1] == null ? "moveTo" : "lineTo"](...toScreen(aline, depth));
      });
      pen.strokeStyle = COLOURS[number];
      pen.stroke();
    });
    pen.fillStyle = "#57c785";
    if (this.fovea !== null) pen.fillRect(toScreen(this.fovea, 0)[0] - 0.5, 0, 1, this.stage.canvas.clientHeight);
    pen.fillStyle = "#f0b849";
    pen.font = "600 12px system-ui, sans-serif";
    const left = Math.max(toScreen(-0.5, 0)[0], 0) + 16;
    pen.fillText(this.state.edited ? "LINES CORRECTED" : "LINES ESTIMATED", left, 72);
  };

  // Starts a drag, if the pointer is on something or a line is chosen.
  grab(place) {
    if (!this.#isShownOn(place.picture)) return false;
    const [x, y] = this.toScreen(place.aline, place.depth);
    const gaps = this.state.rows.map((line) => Math.abs(this.toScreen(0, line[Math.round(place.aline)] ?? -1e6)[1] - y));
    gaps.push(this.fovea === null ? Infinity : Math.abs(this.toScreen(this.fovea, 0)[0] - x) + 3);
    const nearest = gaps.indexOf(Math.min(...gaps));
    const chosen = element("line").value;
    if (!chosen && gaps[nearest] > GRAB_PIXELS) return false;
    const { index, rows, edited, given_fovea: fovea } = this.state;
    this.history.push({ index, rows: edited ? structuredClone(rows) : null, fovea });
    this.dragging = { line: chosen ? +chosen.replace("fovea", "3") : nearest, last: place };
    this.drag(place);
    return true;
  }

  // The line follows the pointer, and eases back into its old course on both sides.
  drag(place) {
    const { line: number, last } = this.dragging;
    const alines = place.picture.alines;
    const clamp = (aline) => Math.min(Math.max(Math.round(aline), 0), alines - 1);
    if (number === 3) this.state.given_fovea = clamp(place.aline);
    else {
      const line = this.state.rows[number];
      const [from, to] = [clamp(last.aline), clamp(place.aline)];
      const reach = Math.max(Math.round(alines / 25 / this.stage.zoom), 2);
      const change = place.depth - (line[to] ?? place.depth);
      for (let at = clamp(to - reach); at <= clamp(to + reach); at++) {
        const behind = (at - to) * (to - from) < 0;
        if (line[at] !== null && !behind) line[at] += (change * (1 + Math.cos((Math.PI * (at - to)) / reach))) / 2;
      }
      for (let at = Math.min(from, to); at <= Math.max(from, to); at++) {
        line[at] = from === to ? place.depth : last.depth + ((place.depth - last.depth) * (at - from)) / (to - from);
      }
    }
    this.dragging.last = place;
    this.stage.draw();
  }

  async release() {
    this.dragging = null;
    element("unsaved").hidden = false;
    await this.#send({ ...this.state, fovea: this.state.given_fovea });
  }

  async undo() {
    const before = this.history.pop();
    if (!before) return;
    await this.#send(before);
    this.choose(before.index);
  }

  async #send({ index, rows, fovea }) {
    this.#show(await askJson("edit", { ...this.query(), index }, { rows, fovea }), index);
  }

  async #save() {
    // With nothing corrected, the reader accepts these lines as they are.
    if (!this.history.length && this.state?.rows) await this.#send({ ...this.state, fovea: this.state.given_fovea });
    download("boundaries.csv", await (await ask("table", {}, {})).blob());
    element("unsaved").hidden = true;
  }
}
