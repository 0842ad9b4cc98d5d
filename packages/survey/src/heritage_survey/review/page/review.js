// The views, and what keys and buttons do.
import { onDrawn } from "./context.js";
import { columns, grid, moveTo, selectTo, show, targets, toggle, update } from "./grid.js";
import { pickLabel } from "./picker.js";
import { ask, byId, inTurn, make, readSurvey, say, survey } from "./shared.js";

const KINDS = ["motif", "component", "damage", "style"];
const JUDGING = ["confirm", "relabel", "dismiss"];
const PAGING = ["previous", "next"];
// `skips` has, for each page so far, how many items before it still wait.
const state = { view: "waiting", skips: [0], query: null };
const values = (names) => Object.fromEntries(names.map((name) => [name, byId(name).value]));
const skip = () => state.skips.at(-1);
const photoList = () => [...survey.photos.values()];
const tiledPhoto = () => photoList().find((photo) => photo.name === byId("photo").value) ?? photoList()[0];

const VIEWS = {
  waiting: {
    filters: ["order", "label", "status", "place"],
    actions: [...JUDGING, "merge", "similar", ...PAGING],
    load() { return ask("waiting", { skip: skip(), ...values(this.filters) }); },
  },
  checked: {
    filters: ["label", "place"],
    actions: [...JUDGING, "merge", "similar", ...PAGING],
    load() { return ask("checked", { skip: skip(), ...values(this.filters) }); },
  },
  tiles: {
    look: "tiles",
    filters: ["photo"],
    actions: ["relabel", "dismiss", ...PAGING],
    load() {
      byId("photo").value = tiledPhoto()?.name ?? "";
      return tiledPhoto() ? ask("tiles", { key: tiledPhoto().key }) : [];
    },
  },
  twins: { look: "pairs", actions: ["merge", "split", ...PAGING], load: () => ask("twins", { skip: skip(), merged: false }) },
  merged: { look: "pairs", actions: ["split", ...PAGING], load: () => ask("twins", { skip: skip(), merged: true }) },
  search: { actions: [...JUDGING, "merge", "similar"], load: () => ask("search", state.query) },
};

async function load(view = state.view, skips = [0]) {
  const before = { ...state };
  Object.assign(state, { view, skips });
  const { filters = [], actions, look } = VIEWS[view];
  try {
    show(await VIEWS[view].load(), look);
    count();
  } catch (error) {
    Object.assign(state, before);
    throw error;
  }
  for (const tab of document.querySelectorAll("nav button")) tab.ariaPressed = tab.dataset.view === view;
  for (const filter of document.querySelectorAll("[data-filter]")) filter.hidden = !filters.includes(filter.dataset.filter);
  for (const button of document.querySelectorAll("[data-action]")) {
    button.hidden = ![...actions, "all", "undo"].includes(button.dataset.action);
  }
}

// It is not waited for: in a large survey it must not hold up the next key.
let [counting, isStale] = [false, false];
async function count() {
  isStale = true;
  if (counting) return;
  for (counting = true; isStale;) {
    isStale = false;
    const counts = await ask("counts").catch(() => null);
    if (counts) byId("counts").textContent = say("counts", counts.checked, counts.kept, counts.objects);
    if (counts) byId("notices").textContent = counts.notices.join(" ");
  }
  counting = false;
}

const isDone = (item) => item.linked || (!item.twin && ["confirmed", "corrected", "dismissed"].includes(item.status));

async function finish(numbers, items) {
  update(numbers, items);
  grid.selected.clear();
  count();
  const after = grid.items.findIndex((item, n) => n > numbers.at(-1) && !isDone(item));
  const next = after < 0 ? grid.items.findIndex((item) => !isDone(item)) : after;
  if (next < 0 && ["waiting", "twins"].includes(state.view)) await load(state.view, state.skips);
  else moveTo(next < 0 ? numbers.at(-1) + 1 : next);
}

async function judge(action) {
  const numbers = targets();
  const items = numbers.map((number) => grid.items[number]);
  if (!items.length) return;
  const own = items[0].kind;
  const kinds = items[0].layer === "tile" ? ["damage"] : [own, ...KINDS.filter((kind) => kind !== own)];
  const needsLabel = action === "relabel" || (action === "confirm" && items.every((item) => !item.label));
  const label = needsLabel ? await pickLabel(kinds) : {};
  if (!label) return;
  if (action === "confirm" && !needsLabel && items.some((item) => !item.label)) throw new Error(say("labelFirst"));
  const judged = await ask("judge", { action: needsLabel ? "relabel" : action, items, label: label.id, kind: label.kind });
  if (needsLabel && !survey.labels.includes(label)) await readLists();
  await finish(numbers, judged);
}

async function link(isSame) {
  const numbers = targets();
  const items = numbers.map((number) => grid.items[number]);
  const arePairs = VIEWS[state.view].look === "pairs";
  const pairs = arePairs ? items.map((item) => [item, item.twin]) : items.slice(1).map((item) => [items[0], item]);
  if (!pairs.length) throw new Error(say("selectSeveral"));
  await ask("link", { pairs, is_same: isSame });
  await finish(numbers, items.map((item) => (arePairs ? { ...item, linked: isSame ? "merged" : "parted" } : item)));
}

async function undo() {
  if (!await ask("undo")) throw new Error(say("nothingToUndo"));
  count();
  await readLists();
  const isListed = VIEWS[state.view].look !== "pairs" && state.view !== "checked";
  const now = isListed ? await ask("current", { items: grid.items }) : [];
  const changed = [...now.keys()].filter((n) => ["status", "label"].some((key) => now[n][key] !== grid.items[n][key]));
  if (!changed.length) return load(state.view, state.skips);
  update(changed, changed.map((n) => now[n]));
  return moveTo(changed[0]);
}

function turn(step) {
  if (state.view === "tiles") {
    const photos = photoList();
    byId("photo").value = photos.at((photos.indexOf(tiledPhoto()) + step) % photos.length).name;
    return load();
  }
  if (step < 0) return load(state.view, state.skips.slice(0, Math.max(state.skips.length - 1, 1)));
  const staying = grid.items.filter((item) => state.view === "checked" || !isDone(item));
  return load(state.view, [...state.skips, skip() + staying.length]);
}

function search(query) {
  state.query = query;
  return load("search");
}

const ACTIONS = {
  ...Object.fromEntries(JUDGING.map((action) => [action, () => judge(action)])),
  merge: () => link(true),
  split: () => link(false),
  similar: () => grid.items.length && search({ like: grid.items[grid.current] }),
  all() {
    const open = [...grid.items.keys()].filter((n) => state.view === "checked" || !isDone(grid.items[n]));
    grid.selected = new Set(grid.selected.size ? [] : open);
    moveTo(grid.current);
  },
  undo,
  previous: () => turn(-1),
  next: () => turn(1),
};

function fill(id, options) {
  const { value } = byId(id);
  byId(id).replaceChildren(...options.map(([key, text]) => make("option", { value: key }, text)));
  if (options.some(([key]) => key === value)) byId(id).value = value;
}

async function readLists() {
  await readSurvey();
  const places = new Set(photoList().flatMap(({ name }) => (
    name.split("/").slice(0, -1).map((_, n, folders) => folders.slice(0, n + 1).join("/"))
  )));
  const all = ["", say("allOf")];
  fill("order", ["useful", "random", "score"].map((order) => [order, say(order)]));
  fill("label", [all, ...survey.labels.map((x) => [x.id, x.name]).sort((a, b) => a[1].localeCompare(b[1]))]);
  fill("status", [all, ...["accepted", "suggested", "rejected"].map((status) => [status, say(status)])]);
  fill("place", [all, ...[...places].map((place) => [place, place])]);
  byId("photo-names").replaceChildren(...photoList().map(({ name }) => make("option", { value: name })));
  document.querySelector("[data-view=tiles]").hidden = !survey.hasTiles;
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, select") || byId("picker").open;
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  if (isTyping || event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns(), ArrowDown: columns() }[event.key];
  // With a Chinese input method on, a letter's key is known only by its place.
  const letter = event.key === "Process" ? event.code.slice(3).toLowerCase() : event.key.toLowerCase();
  const button = [...document.querySelectorAll("[data-action]:not([hidden])")].find((x) => x.dataset.key === letter);
  const onGrid = {
    " ": () => { toggle(grid.current); moveTo(grid.current); },
    Escape: () => { grid.selected.clear(); moveTo(grid.current); },
    "/": () => byId("query").focus(),
  }[event.key];
  let action = isUndo ? undo : ACTIONS[button?.dataset.action];
  if (onGrid && !event.target.matches("button, a")) action = onGrid;
  if (step) {
    action = () => {
      if (event.shiftKey) selectTo(grid.current + step);
      moveTo(grid.current + step);
    };
  }
  if (!action) return;
  event.preventDefault();
  inTurn(action);
});

for (const button of document.querySelectorAll("[data-action], [data-view]")) {
  button.addEventListener("click", () => {
    byId("grid").focus();
    inTurn(ACTIONS[button.dataset.action] ?? (() => load(button.dataset.view)));
  });
}
for (const filter of document.querySelectorAll("[data-filter]")) filter.addEventListener("change", () => inTurn(() => load()));
byId("query").addEventListener("keydown", ({ key, isComposing, target }) => {
  if (key === "Enter" && !isComposing && target.value.trim()) inTurn(() => search({ words: target.value }));
});
byId("upload").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) inTurn(() => search(file));
});
onDrawn((photo, box) => inTurn(async () => {
  const label = await pickLabel(KINDS);
  if (label) {
    await ask("draw", { photo, box, label: label.id, kind: label.kind });
    count();
    await readLists();
  }
  moveTo(grid.current);
}));

addEventListener("focus", count);
inTurn(async () => {
  await readLists();
  await load();
});
