// Painting examples of damage on a photo, and the map that all the survey's strokes then give it.
import { brush, fit, on, showMap, showPhoto, showStrokes, showThings } from "./canvas.js";
import { save } from "./history.js";
import { onViewKey } from "./photo.js";
import { pickLabel } from "./picker.js";
import { ask, busyWith, nameOf, say, survey, tell } from "./shared.js";

// A stroke with no label marks what is no surface.
const [SOUND, NO_SURFACE] = ["undamaged", ""];
const COLOURS = ["#f0e442", "#d55e00", "#56b4e9", "#cc79a7", "#e69f00", "#0072b2", "#ff3d6e", "#aa4499", "#999933", "#332288"];
// `brushes` has each class by its label, in the order that gives it its colour. `pending` strokes are not stored yet.
const view = { photo: null, label: SOUND, isErasing: false, strokes: [], pending: new Set(), map: null, building: "" };
const brushes = new Map([[SOUND, { colour: "#009e73" }], [NO_SURFACE, { colour: "#8a8f98" }]]);
const where = () => ({ view: "paint", photo: view.photo.key });
const titleOf = (label) => (label === SOUND ? say("soundSurface") : label === NO_SURFACE ? say("noSurface") : nameOf(label));
const percent = (share) => `${(share * 100).toFixed(share % 1 && Math.abs(share - 0.5) > 0.4 ? 1 : 0)}%`;

function brushOf(label) {
  if (!brushes.has(label)) brushes.set(label, { colour: COLOURS[(brushes.size - 2) % COLOURS.length] });
  return brushes.get(label);
}

function draw() {
  if (!view.photo) return;
  const { colour } = brushOf(view.label);
  brush({ colour: view.isErasing ? null : colour, size: Number(byId("brush-size").value) });
  showStrokes([...view.strokes, ...view.pending].map((stroke) => ({ ...stroke, colour: brushOf(stroke.label).colour })));
  byId("brush-list").replaceChildren(...[...brushes].map(([label, own], number) => {
    const share = view.map?.shares[label];
    const row = make("li", { class: label === view.label && !view.isErasing ? "current" : "", onclick: () => take(label) }, [
      make("kbd", {}, number < 9 ? `${number + 1}` : "\u00a0"),
      make("div", {}, [make("strong", {}, titleOf(label)), make("small", {}, say("strokeCount", own.count ?? 0))]),
      make("span", {}, share === undefined ? "" : percent(share)),
    ]);
    row.style.setProperty("--colour", own.colour);
    return row;
  }));
  document.querySelector("[data-action=erase]").ariaPressed = view.isErasing;
}

function take(label) {
  Object.assign(view, { label, isErasing: false });
  draw();
}

// One cell of the map is a byte: the index of its class, or 255 if it was not assessed, which is
// hatched. A sound surface gets no tint, for that would hide the damage that the map has missed.
function mapPicture({ cells, width, labels }) {
  const classes = atob(cells);
  const picture = new ImageData(width, classes.length / width);
  const packed = (...bytes) => new Uint32Array(Uint8Array.of(...bytes).buffer)[0];
  const palette = labels.map((label) => (
    packed(...brushOf(label).colour.match(/\w\w/g).map((hex) => parseInt(hex, 16)), label === SOUND ? 0 : 150)
  ));
  const [pixels, hatch, period] = [new Uint32Array(picture.data.buffer), packed(40, 40, 40, 110), Math.ceil(width / 40)];
  for (let n = 0; n < pixels.length; n++) {
    const isOnLine = ((n % width) + Math.floor(n / width)) % period < period / 6;
    pixels[n] = palette[classes.charCodeAt(n)] ?? (isOnLine ? hatch : 0);
  }
  const canvas = make("canvas", { width, height: picture.height });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  return canvas;
}

function showSketch(map, text) {
  view.map = map && { ...map, picture: mapPicture(map) };
  showMap(byId("show-map").checked ? view.map?.picture : null);
  byId("map-state").textContent = text;
  draw();
}

// One map is asked for at a time. Strokes that arrive meanwhile are all in the next.
let [isMapping, isOutOfDate] = [false, false];
async function remap() {
  isOutOfDate = true;
  if (isMapping) return;
  isMapping = true;
  byId("map-state").dataset.busy = true;
  while (isOutOfDate && view.photo) {
    const { photo } = view;
    isOutOfDate = false;
    byId("map-state").textContent = say("mapping");
    const map = await ask("sketch", { key: photo.key }).catch((error) => error);
    if (photo !== view.photo) continue;
    if (map instanceof Error) showSketch(null, say("notLearnt", map.message));
    else if (!map) showSketch(null, say("paintTwo"));
    else showSketch(map, map.assessed ? say("mapped", percent(map.assessed)) : say("otherMaterial"));
  }
  isMapping = false;
  byId("map-state").dataset.busy = false;
}

async function reload() {
  const { photo } = view;
  if (!photo) return;
  const { strokes, counts, building, grades } = await ask("painted", { key: photo.key });
  if (photo !== view.photo) return;
  for (const own of brushes.values()) own.count = 0;
  for (const [label, count] of counts) brushOf(label).count = count;
  Object.assign(view, { strokes, building });
  byId("grade-name").textContent = say("gradeOf", building || say("topFolder"));
  byId("grade").value = grades.length === 1 ? grades[0][0] : "";
  const nameOfGrade = (grade) => [...byId("grade").options].find((option) => option.value === grade).text;
  byId("grade-remarks").replaceChildren(...grades.map(([grade, remark]) => make("small", {}, `${nameOfGrade(grade)}: ${remark}`)));
  draw();
}

export async function openPaint(key) {
  const photo = survey.photos.get(key);
  if (!photo) return;
  if (photo !== view.shown) {
    Object.assign(view, { photo, shown: photo, strokes: [], pending: new Set() });
    showSketch(null, "");
    showPhoto(photo);
  }
  view.photo = photo;
  showThings([], null);
  await reload();
  remap();
}

export function closePaint(isStaying) {
  view.photo = null;
  if (isStaying) return;
  view.shown = null;
  brush(null);
  showStrokes([]);
  showMap(null);
}

function change(name, values, text, stroke = null) {
  const { pending } = view;
  async function settle() {
    try {
      await reload();
    } finally {
      pending.delete(stroke);
      draw();
    }
    remap();
  }
  save(name, () => values, () => text, where(), { then: settle, failed: () => settle().catch(() => {}) });
}

on.painted = (points, width) => {
  if (!view.photo) return;
  const stroke = { points, width, label: view.label };
  view.pending.add(stroke);
  change("paint", { photo: view.photo.key, ...stroke }, say("done_paint", titleOf(view.label)), stroke);
  draw();
};

on.erased = (strokes) => {
  const ids = strokes.map((stroke) => stroke.id).filter(Boolean);
  if (view.photo && ids.length) change("erase", { photo: view.photo.key, ids }, say("done_erase", ids.length));
  else tell(say("eraseWhat"));
};

export const paintActions = {
  addDamage: () => pickLabel(["damage"], (label) => take(label.id)),
  erase() {
    view.isErasing = !view.isErasing;
    draw();
  },
  toggleMap: () => byId("show-map").click(),
  spread: () => dispatchEvent(new Event("spread")),
  fit: () => fit(),
};

export function onPaintKey(event) {
  const [label, step] = [[...brushes.keys()][event.key - 1], { "[": 1 / 1.4, "]": 1.4 }[event.key]];
  if (label !== undefined) take(label);
  else if (step) byId("brush-size").value *= step;
  else return onViewKey(event);
  draw();
  return true;
}

byId("brush-size").addEventListener("input", draw);
byId("show-map").addEventListener("change", ({ target }) => showMap(target.checked ? view.map?.picture : null));
byId("grade").addEventListener("change", ({ target }) => {
  const [values, text] = [{ building: view.building, grade: target.value }, say("done_grade", target.selectedOptions[0].text)];
  save("grade", () => values, () => text, where(), { then: reload, failed: () => busyWith(reload()) });
});
for (const id of ["brush-size", "show-map", "grade"]) byId(id).addEventListener("change", () => byId("stage").focus());
