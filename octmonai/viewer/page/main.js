// Wires the controls to the stage.

import { ask, askJson, askPicture, download, element, latestOnly, report } from "./api.js";
import { EnFace } from "./enface.js";
import { Retina } from "./retina.js";
import { Stage } from "./stage.js";

const about = await askJson("about");
const stage = new Stage(element("stage"), about.spacing_um);
const value = (id) => element(id).value;
const query = () => ({ index: +value("index"), ...(about.bits && { bits: value("bits"), a2: value("a2"), a3: value("a3") }) });
const enFace = new EnFace(choose);
const retina = new Retina(stage, query, choose);
stage.overlays.push(enFace.overlay, retina.overlay);
let following = about.live;
let pointer = null;
let delay = 0;
const shownAt = [];

const refresh = latestOnly(async () => {
  const [request, began] = [query(), performance.now()];
  const layers = [value("first"), value("second")].filter(Boolean);
  stage.pictures = await Promise.all(layers.map((layer) => askPicture({ ...request, layer })));
  stage.wiping = layers.length > 1 && value("arrange") === "wiper";
  stage.draw();
  delay = stage.pictures[0].age + (performance.now() - began) / 1000;
  if (following) shownAt.push(performance.now());
  element("position").textContent = `B-scan ${request.index} of 0–${enFace.count - 1}`;
  element("arranging").hidden = layers.length < 2;
  element("message").textContent = "";
  element("stage").dataset.index = enFace.index = request.index;
  enFace.draw();
  readOut();
  retina.update();
});

function choose(index) {
  follow(false);
  element("index").value = index;
  refresh();
}

function follow(on) {
  following = on && about.live;
  element("pause").textContent = following ? "Pause" : "Follow";
}

function setCount(count) {
  enFace.count = count;
  element("index").max = count - 1;
  element("volume").hidden = count < 2;
}

function slider(id, settings, changed) {
  const input = Object.assign(element(id), settings);
  const show = () => (input.nextElementSibling.textContent = +(+input.value).toPrecision(4));
  input.oninput = () => (show(), changed());
  show();
}

function readOut() {
  if (!pointer || !stage.pictures.length) return;
  const place = stage.locate(...pointer);
  const { values, alines, unit } = place.picture;
  const [aline, depth] = [place.aline, place.depth].map(Math.round);
  const size = about.spacing_um[1];
  const found = values[depth * alines + aline];
  element("readout").textContent = found === undefined ? "" :
    `A-line ${aline} · depth ${depth}${size ? ` (${Math.round(depth * size)} µm)` : ""} · ${+found.toPrecision(3)} ${unit}`;
}

function bindPointer(canvas) {
  let drag = null;
  canvas.onpointerdown = ({ offsetX: x, offsetY: y, pointerId }) => {
    if (!stage.pictures.length) return;
    canvas.setPointerCapture(pointerId);
    if (stage.wiping && Math.abs(x - stage.wiper * canvas.clientWidth) < 10) drag = "wiper";
    else drag = retina.grab(stage.locate(x, y)) ? "line" : "pan";
    if (drag === "line") follow(false);
    pointer = [x, y];
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    if (drag === "pan") stage.pan(x - pointer[0], y - pointer[1]);
    if (drag === "line") retina.drag(stage.locate(Math.min(Math.max(x, 0), canvas.clientWidth - 1), y));
    if (drag === "wiper") {
      stage.wiper = Math.min(Math.max(x / canvas.clientWidth, 0.01), 0.99);
      stage.draw();
    }
    pointer = [x, y];
    readOut();
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (drag === "line") retina.release().catch(report);
    drag = null;
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (event.ctrlKey) stage.zoomBy(1.2 ** -Math.sign(event.deltaY), stage.locate(event.offsetX, event.offsetY).shares);
    else if (!drag) choose(+value("index") + Math.sign(event.deltaY));
  }, { passive: false });
}

function onKey(event) {
  const steps = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 10, PageDown: -10, End: 1e9, Home: -1e9 };
  if (event.ctrlKey || event.metaKey) {
    if (event.key === "z") retina.undo().catch(report);
  } else if (event.target.matches("select, input[type=range]")) return;
  else if (event.key in steps) choose(+value("index") + steps[event.key]);
  else if (event.key === "+" || event.key === "=") stage.zoomBy(1.25);
  else if (event.key === "-") stage.zoomBy(0.8);
}

async function followStream() {
  element("live").hidden = false;
  enFace.pause = 400; // the newest B-scan comes first
  let news;
  do {
    news = await askJson("progress", { count: enFace.count });
    setCount(news.count);
    if (following) {
      element("index").value = news.count - 1;
      await refresh();
    } else await new Promise((resolve) => setTimeout(resolve, 200));
    while (shownAt[0] < performance.now() - 2000) shownAt.shift();
    const shown = following ? ` · showing ${Math.round(shownAt.length / 2)}/s · ${Math.round(1000 * delay)} ms after arrival` : "";
    element("pace").textContent = `Live · ${Math.round(news.rate)} B-scans/s${shown}`;
    element("lamp").classList.toggle("on", news.rate > 0);
  } while (!news.ended);
  element("pace").textContent = news.failed ? "The stream failed; the terminal says why" : `The stream has ended, with ${news.count} B-scans`;
  element("lamp").classList.remove("on");
  element("pause").hidden = true;
  enFace.pause = 0;
  enFace.fill();
}

for (const id of ["first", "second"]) element(id).append(...about.layers.map((name) => new Option(name)));
for (const id of ["first", "second", "arrange"]) element(id).onchange = () => (element(id).blur(), refresh());
const [black, white] = (stage.levels = about.levels);
const margin = (white - black) / 2;
for (const [id, level] of Object.entries({ black, white })) {
  slider(id, { min: black - margin, max: white + margin, value: level }, () => {
    stage.levels = [+value("black"), +value("white")];
    stage.draw();
  });
}
element("scanner").hidden = !about.bits;
slider("bits", { max: about.bits, value: about.bits }, refresh);
for (const id of ["a2", "a3"]) slider(id, {}, refresh);
element("index").oninput = () => choose(value("index"));
element("pause").onclick = () => follow(!following);
element("fit").onclick = () => (stage.fit(), stage.draw());
element("save-picture").onclick = () => stage.canvas.toBlob((blob) => download(`bscan_${value("index")}.png`, blob));
element("save-profile").onclick = () => ask("profile", query()).then(async (found) => download("scanner.yaml", await found.blob()), report);
element("unsaved").hidden = !about.unsaved;
addEventListener("keydown", onKey);
bindPointer(stage.canvas);
new ResizeObserver(() => stage.draw()).observe(stage.canvas);

setCount(about.count);
element("index").value = about.live ? about.count - 1 : Math.floor(about.count / 2);
await refresh();
const deepest = (stage.pictures[0]?.depths ?? 1) - 1;
slider("top", { max: deepest, value: 0 }, () => (enFace.restart(), stage.draw()));
slider("bottom", { max: deepest, value: deepest }, () => (enFace.restart(), stage.draw()));
if (about.live) {
  setInterval(enFace.fill, 1000);
  followStream().catch(report);
} else if (about.count > 1) enFace.fill();
