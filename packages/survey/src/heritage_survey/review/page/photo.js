// Finishing one photo. A thing is a box, which may be both a component and a motif.
import { fit, on, pan, showOutline, showPhoto, showThings, zoom } from "./canvas.js";
import { cropUrl, remarksOf } from "./grid.js";
import { save } from "./history.js";
import { pickLabel } from "./picker.js";
import { ask, busyWith, hasVerdict, KINDS, nameOf, say, survey, tell } from "./shared.js";
import { judge } from "./verdicts.js";

const COLOURS = { motif: "#ffb000", component: "#00c2e0", damage: "#ff3d6e", style: "#9d7bff" };
// `offers` are the outlines at the last click, and `chosen` may be one of them, with no item yet.
// `item` is the one of the chosen thing's labels that a command is for.
const view = { photo: null, things: [], chosen: null, item: null, offers: null, isLoaded: false };
const where = (box = view.chosen?.box) => ({ view: "photo", photo: view.photo.key, box });
const area = ({ box: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);
const isAt = (box, other) => box.every((edge, n) => Math.abs(edge - other[n]) < 1);
const isWaiting = (thing) => thing.items.some((item) => !hasVerdict(item));
const outlineOf = (thing) => thing?.path ?? (thing && view.photo.outlines?.find(({ box }) => isAt(box, thing.box))?.path);
export const chosenThing = () => view.chosen;

function draw() {
  const { things, chosen, photo } = view;
  for (const thing of new Set([...things, chosen].filter(Boolean))) {
    Object.assign(thing, {
      text: thing.items.map((item) => nameOf(item.label)).join(" · "),
      colour: COLOURS[thing.items.at(-1)?.kind] ?? "#ffd400",
      isSure: !isWaiting(thing) && !thing.isSaving,
      isFixed: thing.isSaving || thing.items.some((item) => item.area),
    });
  }
  showThings([...new Set([...things, chosen].filter(Boolean))], chosen);
  showOutline(outlineOf(chosen));
  byId("thing-list").replaceChildren(...things.map((thing) => (
    make("li", { class: `${thing.isSaving ? "saving" : thing.isSure ? "confirmed" : ""} ${thing === chosen ? "current" : ""}`, onclick: (event) => choose(thing, true, event.item) }, [
      make("img", { src: cropUrl({ photo: photo.key, box: thing.box }), alt: "", loading: "lazy" }),
      make("div", {}, thing.items.map((item) => make("div", { class: item === view.item ? "chosen" : "", onclick: (event) => { event.item = item; } }, [
        make("strong", {}, nameOf(item.label)),
        make("small", {}, `№ ${item.object} · ${say(item.kind)} · ${say(thing.isSaving ? "saving" : item.status)}`),
        remarksOf(item),
      ]))),
    ])
  )));
  byId("thing-list").querySelector(".current")?.scrollIntoView({ block: "nearest" });
  const waiting = things.filter(isWaiting).length;
  byId("photo-state").textContent = photo.complete ? say("isComplete", things.length) : say("photoState", things.length, waiting);
  if (photo.remark) byId("photo-state").append(` · ${photo.remark}`);
  document.querySelector("[data-action=complete] span").textContent = say(photo.complete ? "reopen" : waiting ? "confirmAndComplete" : "complete", waiting);
}

function choose(thing, zoomTo = false, item = thing?.items.at(-1)) {
  Object.assign(view, { chosen: thing, item });
  if (zoomTo && thing) fit(thing.box);
  draw();
}

function group(items) {
  const things = [];
  for (const item of items.sort((a, b) => KINDS.indexOf(b.kind) - KINDS.indexOf(a.kind))) {
    const thing = things.find(({ box, items: [first] }) => isAt(box, item.box) && first.layer === item.layer);
    if (thing) thing.items.push(item);
    else things.push({ box: item.box, items: [item] });
  }
  return things.sort((a, b) => a.box[1] - b.box[1] || a.box[0] - b.box[0]);
}

async function reload(box = null) {
  const { photo } = view;
  if (!photo) return;
  const { items, complete, remark } = await ask("in_photo", { key: photo.key });
  // While more is waiting to be stored, its boxes must go on showing that.
  if (photo !== view.photo || (view.isLoaded && document.body.dataset.unsaved > 0)) return;
  const wanted = box ?? view.chosen?.box;
  const unlabelled = view.chosen?.items.length || view.chosen?.isSaving ? null : view.chosen;
  Object.assign(view, { things: group(items), isLoaded: true });
  Object.assign(photo, { complete, remark });
  dispatchEvent(new Event("lists"));
  choose((wanted && view.things.find((thing) => isAt(thing.box, wanted))) ?? unlabelled);
}

export function openPhoto(key, box = null) {
  const photo = survey.photos.get(key);
  if (!photo) return null;
  Object.assign(view, { photo, things: [], chosen: null, offers: null, isLoaded: false });
  showPhoto(photo, box);
  draw();
  fetchOutlines();
  return reload(box);
}

// SAM may take seconds, so nothing waits for it, and a photo that was only passed is not asked for.
let isOutlining = false;
async function fetchOutlines() {
  const { photo } = view;
  if (isOutlining || !photo) return;
  isOutlining = true;
  photo.outlines = await ask("kept_outlines", { key: photo.key }).catch(() => []);
  isOutlining = false;
  if (photo === view.photo) showOutline(outlineOf(view.chosen));
  else fetchOutlines();
}

export const closePhoto = () => { view.photo = null; };

// What to do once a change to a `thing` is stored, or is not. Until then it shows as being saved.
function saving(thing = {}, { box } = thing) {
  thing.isSaving = true;
  const failed = () => reload().catch(() => {
    Object.assign(thing, { isSaving: false, box });
    view.isLoaded = true;
    draw();
  });
  return { then: () => reload(), failed };
}

// `replaces` says whether the label takes the place of the chosen one, or of the box's component.
function name(kinds, replaces = () => view.item) {
  const { chosen: thing, photo } = view;
  if (!thing) return tell(say("chooseFirst"));
  const old = replaces(thing);
  return pickLabel(kinds, (label) => {
    const { box } = thing;
    if (old) {
      judge("relabel", label, [old], where(box), saving(thing));
    } else {
      const drawn = { photo: photo.key, box, label: label.id, kind: label.kind, correct: !thing.items.length };
      save("draw", () => drawn, () => say("done_draw", nameOf(label.id)), where(box), saving(thing));
    }
    draw();
  });
}

function stepTo(step, from = view.things.indexOf(view.chosen)) {
  if (view.things.length) choose(view.things.at((from + step) % view.things.length), true);
}

// With nothing chosen, the arrows go on from the box that was last judged.
function lastPlace(step) {
  const number = view.things.findIndex(({ box }) => view.last && isAt(box, view.last));
  return number < 0 ? Math.min(-step, 0) : number;
}

function give(action) {
  const thing = view.chosen;
  if (!thing?.items.length) return thing && action === "confirm" ? name(KINDS) : choose(null);
  judge(action, {}, action === "dismiss" ? [view.item] : thing.items, where(), saving(thing));
  // Nothing stays chosen, so the next drag draws a box and moves none.
  view.last = thing.box;
  return choose(null);
}

on.drawn = (box) => {
  choose({ box, items: [] });
  name(KINDS);
};

on.moved = (thing, box) => {
  if (box[2] <= box[0] || box[3] <= box[1]) return draw();
  const { items, text } = thing;
  if (items.length) save("move", () => ({ items, box }), () => say("done_move", text), where(box), saving(thing));
  Object.assign(thing, { box, path: null });
  return draw();
};

// A click chooses the smallest box there. Further clicks go through the larger ones, then through
// the run's outlines, and at last ask SAM. Shift starts at the outlines.
on.clicked = (x, y, skipBoxes) => busyWith((async () => {
  const { photo } = view;
  if (x < 0 || y < 0 || x >= photo.width || y >= photo.height) return choose(null);
  const near = 6 / byId("stage").dataset.scale;
  if (!view.offers || Math.hypot(view.offers.x - x, view.offers.y - y) > near) {
    const here = view.things.filter(({ box }) => !skipBoxes && box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
    view.offers = { x, y, left: here.sort((a, b) => area(a) - area(b)), asks: [false, true] };
  }
  const { offers } = view;
  while (!offers.left.length && offers.asks.length) {
    const fresh = offers.asks.shift();
    if (fresh) tell(say("outlining"));
    const found = await ask("outline", { key: photo.key, x, y, fresh });
    if (offers !== view.offers) return null;
    offers.left = found.filter(({ box }) => !view.things.some((thing) => isAt(thing.box, box))).map((own) => ({ ...own, items: [] }));
  }
  const offer = offers.left.shift();
  if (!offer) view.offers = null;
  tell(offer ? say(offer.items.length ? "clickAgain" : "outlined") : say("nothingThere"));
  return choose(offer ? view.things.find((thing) => isAt(thing.box, offer.box)) ?? offer : null);
})());

on.blurred = () => tell(say("noFullSize"), true);

export const photoActions = {
  confirm: () => give("confirm"),
  dismiss: () => give("dismiss"),
  relabel: () => name(KINDS),
  setComponent: () => name(["component"], ({ items }) => items.find((item) => item.kind === "component")),
  setMotif: () => name(["motif"], () => null),
  fit: () => fit(),
  complete() {
    if (!view.isLoaded) return;
    view.isLoaded = false; // Until it is read again, so that a second press does not open it.
    const [{ key, complete, name: title }, shown] = [view.photo, view.things.flatMap((thing) => thing.items)];
    const text = say(complete ? "done_reopen" : "done_complete", title);
    save("complete", () => ({ photo: key, is_complete: !complete, shown }), () => text, where(null), saving());
  },
};

const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The keys that pan and zoom.
export function onViewKey({ key }) {
  if (MOVES[key]) pan(120 * MOVES[key][0], 120 * MOVES[key][1]);
  else if ("+=-".includes(key)) zoom(key === "-" ? 1 / 1.4 : 1.4);
  else return key === " ";
  return true;
}

export function onPhotoKey(event) {
  const step = !event.shiftKey && MOVES[event.key]?.find(Boolean);
  if (step) stepTo(step, view.chosen?.items.length ? undefined : lastPlace(step));
  else if (event.key === "Escape") choose(null);
  else return onViewKey(event);
  return true;
}
