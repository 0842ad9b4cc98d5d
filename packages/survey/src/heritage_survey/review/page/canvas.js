// A photo that zooms and pans, with boxes that can be drawn, moved and resized, or with strokes. Konva draws it.
const node = byId("stage");
const stage = new Konva.Stage({ container: node, width: 1, height: 1 });
const [below, above] = [new Konva.Layer({ listening: false }), new Konva.Layer()];
const picture = new Konva.Image();
const [boxes, tags] = [new Konva.Group(), new Konva.Group({ listening: false })];
const pen = { stroke: "#ffd400", strokeWidth: 2, strokeScaleEnabled: false, listening: false };
const [draft, outline] = [new Konva.Rect({ ...pen, dash: [6, 4] }), new Konva.Path({ ...pen, fill: "#ffd40033" })];
const handles = new Konva.Transformer({
  rotateEnabled: false, keepRatio: false, flipEnabled: false, ignoreStroke: true, anchorSize: 9, borderStroke: "#ffd400", borderStrokeWidth: 2,
});
const [map, strokes] = [new Konva.Image(), new Konva.Group()];
const ROUND = { lineCap: "round", lineJoin: "round", listening: false };
const [wet, tip] = [new Konva.Line(ROUND), new Konva.Circle({ ...pen, stroke: "white", strokeWidth: 1, visible: false })];
const cursor = new Konva.Layer({ listening: false });
stage.add(below.add(picture, map), above.add(strokes, boxes, tags, outline, draft, handles), cursor.add(wet, tip));
Konva.dragButtons = [0];
Konva.dragDistance = 4;

let [photo, isSharp, isPanning, press, isWhole] = [null, false, false, null, true];
// While there is a `tool`, a drag paints. Its `size` is in pixels of the screen, and with no `colour` it erases.
let tool = null;
// The photo view and the paint view fill these in.
export const on = { drawn() {}, clicked() {}, moved() {}, blurred() {}, painted() {}, erased() {} };

const rectOf = ([x1, y1, x2, y2]) => ({ x: x1, y: y1, width: x2 - x1, height: y2 - y1 });
const inside = (box) => box.map((edge, n) => Math.round(Math.min(Math.max(edge, 0), n % 2 ? photo.height : photo.width)));

function load(file) {
  const [own, image] = [photo, new Image()];
  image.onload = () => own === photo && (file === "full.jpg" || !picture.image()) && picture.image(image);
  image.onerror = () => own === photo && on.blurred();
  image.src = `pictures/${photo.key}/${file}`;
}

function look(scale, x, y) {
  isWhole = false;
  stage.scale({ x: scale, y: scale }).position({ x, y });
  for (const tag of tags.children) tag.scale({ x: 1 / scale, y: 1 / scale });
  fitTags();
  Object.assign(node.dataset, { scale, x, y });
  // The preview has 1,600 px. The photo itself is fetched once that is too few.
  const side = Math.max(photo.width, photo.height);
  if (!isSharp && side > 1600 && scale * side > 1600) {
    isSharp = true;
    load("full.jpg");
  }
}

// A name is shown only where its box has room for it, or is chosen.
function fitTags() {
  for (const tag of tags.children) {
    const box = tag.getAttr("box");
    tag.visible(handles.nodes().includes(box) || box.width() * stage.scaleX() >= 0.8 * tag.width());
  }
}

export function fit(box = null) {
  if (!photo) return;
  stage.size({ width: node.clientWidth, height: node.clientHeight });
  const fitting = ({ width, height }) => Math.min(stage.width() / width, stage.height() / height);
  const whole = rectOf([0, 0, photo.width, photo.height]);
  const scale = box ? Math.min(fitting(rectOf(box)) / 4, 2) : 0;
  const [{ x, y, width, height }, chosen] = scale > fitting(whole) ? [rectOf(box), scale] : [whole, fitting(whole) * 0.97];
  look(chosen, stage.width() / 2 - (x + width / 2) * chosen, stage.height() / 2 - (y + height / 2) * chosen);
  isWhole = chosen !== scale;
}

export function zoom(factor, at = { x: stage.width() / 2, y: stage.height() / 2 }) {
  const least = 0.5 * Math.min(stage.width() / photo.width, stage.height() / photo.height);
  const scale = Math.min(Math.max(stage.scaleX() * factor, least), Math.max(8, 8 * least));
  const ratio = scale / stage.scaleX();
  look(scale, at.x - (at.x - stage.x()) * ratio, at.y - (at.y - stage.y()) * ratio);
}

export function showPhoto(own, box = null) {
  if (own !== photo) {
    [photo, isSharp] = [own, false];
    for (const image of [picture, map]) image.setAttrs({ image: null, width: photo.width, height: photo.height });
    load("photo.jpg");
  }
  fit(box);
}

// Each thing has a `box`, a `text`, a `colour`, and whether it `isSure` and `isFixed`.
export function showThings(things, chosen) {
  handles.nodes([]);
  boxes.destroyChildren();
  tags.destroyChildren();
  for (const thing of things) {
    const canMove = thing === chosen && !thing.isFixed;
    const box = new Konva.Rect({
      ...rectOf(thing.box), ...pen, stroke: thing.colour, dash: thing.isSure ? [] : [5, 3], strokeWidth: thing.isSure ? 2.5 : 1.5,
      shadowColor: "black", shadowBlur: 0, draggable: canMove, listening: canMove, fill: canMove ? "#0001" : undefined,
    });
    box.on("dragend transformend", () => on.moved(thing, inside([
      box.x(), box.y(), box.x() + box.width() * box.scaleX(), box.y() + box.height() * box.scaleY(),
    ])));
    box.on("dragstart", () => { press = null; });
    boxes.add(box);
    if (canMove) handles.nodes([box]);
    const scale = 1 / stage.scaleX();
    const tag = new Konva.Label({ x: thing.box[0], y: thing.box[1], scaleX: scale, scaleY: scale, box, opacity: 0.9 });
    tag.add(new Konva.Tag({ fill: thing.colour }), new Konva.Text({ text: thing.text, fontSize: 12, padding: 2, fontFamily: "system-ui, sans-serif" }));
    if (thing.text) tags.add(tag.offsetY(thing.box[1] * stage.scaleX() > 16 ? 16 : 0));
  }
  fitTags();
}

export const showOutline = (path) => outline.data(path ?? "");

export const showMap = (canvas) => map.image(canvas ?? null);

export function brush(chosen) {
  tool = chosen;
  if (!tool) tip.visible(false);
}

// Each stroke has a `colour`, and either the path of its `area`, or its `points` and `width`.
export function showStrokes(list) {
  strokes.destroyChildren();
  for (const stroke of list) {
    const { colour, area, points, width } = stroke;
    // The shadow tells a stroke from the map of its own colour.
    const look = { painted: stroke, shadowColor: "black", shadowBlur: 3 / stage.scaleX() };
    if (area) strokes.add(new Konva.Path({ ...look, data: area, fill: colour, opacity: 0.65 }));
    else strokes.add(new Konva.Line({ ...ROUND, points: points.flat(), stroke: colour, strokeWidth: width, opacity: 0.45 }));
  }
}

// Takes the brush or the eraser to where the pointer is.
function moveTool() {
  const [{ x, y }, width] = [stage.getRelativePointerPosition(), Math.min(tool.size / stage.scaleX(), Math.max(photo.width, photo.height))];
  tip.setAttrs({ x, y, radius: width / 2, visible: Boolean(tool.colour) });
  if (!press?.points) return;
  if (tool.colour) {
    // A stroke that strays far from the photo is held just outside it.
    press.points.push([x, y].map((value, n) => Math.min(Math.max(value, -width), (n ? photo.height : photo.width) + width)));
    wet.setAttrs({ points: [...press.points[0], ...press.points.flat()], stroke: tool.colour, strokeWidth: width });
  } else {
    const touched = stage.getIntersection(stage.getPointerPosition());
    if (touched?.getAttr("painted")) press.erased.add(touched.opacity(0.2).getAttr("painted"));
  }
}

function dragged() {
  const end = stage.getRelativePointerPosition();
  const [xs, ys] = ["x", "y"].map((axis) => [press.point[axis], end[axis]].sort((a, b) => a - b));
  return inside([xs[0], ys[0], xs[1], ys[1]]);
}

// A drag draws a box, or paints. With Space held, or another button, it pans.
node.addEventListener("pointerdown", (event) => {
  if (!photo) return;
  node.focus({ preventScroll: true });
  stage.setPointersPositions(event);
  const target = stage.getIntersection(stage.getPointerPosition());
  const pans = isPanning || event.button > 0 || (event.pointerType === "touch" && !tool);
  if (!pans && target?.getParent() === handles) return;
  press = { point: stage.getRelativePointerPosition(), x: event.clientX, y: event.clientY, from: stage.position(), pans, onBox: Boolean(target) };
  if (pans) target?.draggable(false);
  else if (tool) Object.assign(press, { points: [], erased: new Set() });
  if (tool) moveTool();
}, { capture: true });
addEventListener("pointermove", (event) => {
  if (!press && !(tool && node.contains(event.target))) return;
  stage.setPointersPositions(event);
  if (tool) moveTool();
  if (!press) return;
  const [across, down] = [event.clientX - press.x, event.clientY - press.y];
  press.hasMoved ||= Math.hypot(across, down) > 4;
  if (press.pans) look(stage.scaleX(), press.from.x + across, press.from.y + down);
  else if (press.hasMoved && !press.onBox && !tool) draft.setAttrs({ ...rectOf(dragged()), visible: true });
});
addEventListener("pointerup", (event) => {
  if (!press) return;
  stage.setPointersPositions(event);
  const [box, { hasMoved, pans, point, onBox, points, erased }] = [dragged(), press];
  press = null;
  draft.visible(false);
  for (const own of handles.nodes()) own.draggable(true);
  wet.points([]);
  if (tool) {
    if (points?.length) on.painted(points, wet.strokeWidth());
    else if (erased) on.erased([...erased]);
  } else if (!hasMoved && !event.button) on.clicked(point.x, point.y, event.shiftKey);
  else if (!pans && !onBox && box[2] > box[0] && box[3] > box[1]) on.drawn(box);
});
node.addEventListener("contextmenu", (event) => event.preventDefault());
node.addEventListener("wheel", (event) => {
  event.preventDefault();
  stage.setPointersPositions(event);
  if (photo) zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), stage.getPointerPosition());
}, { passive: false });
for (const name of ["keydown", "keyup"]) {
  addEventListener(name, ({ key }) => { if (key === " ") isPanning = name === "keydown"; });
}
// A notice in the foot also changes the room. A photo that was shown whole stays whole.
new ResizeObserver(() => {
  if (node.hidden) return;
  if (isWhole) fit();
  else stage.size({ width: node.clientWidth, height: node.clientHeight });
}).observe(node);

export const pan = (across, down) => look(stage.scaleX(), stage.x() - across, stage.y() - down);
