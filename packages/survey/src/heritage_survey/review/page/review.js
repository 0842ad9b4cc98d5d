// The views, their filters, and which key does what. The view and its filters live in the address.
import { cardActions, closeCards, openCards, refreshCards } from "./cards.js";
import { grid, onKey, show } from "./grid.js";
import { retrace } from "./history.js";
import { closePaint, onPaintKey, openPaint, paintActions } from "./paint.js";
import { chosenThing, closePhoto, onPhotoKey, openPhoto, photoActions } from "./photo.js";
import { ask, busyWith, inTurn, noteLabel, readSurvey, say, survey, tell } from "./shared.js";
import { closeStacks, openStacks, restack, stackActions } from "./stacks.js";
import { watch } from "./status.js";

const FILTERS = ["order", "label", "status", "place", "photo"];
const [JUDGING, PAGING] = [["confirm", "relabel", "dismiss"], ["previous", "next"]];
const CARDS = [...JUDGING, "merge", "similar", "open", "all"];
const STACK = { own: stackActions, actions: [...JUDGING, "open", ...PAGING], help: "helpStacks" };
const VIEWS = {
  stacks: { ...STACK, filters: ["label", "status", "place"] },
  unnamed: { ...STACK, filters: ["place"], actions: ["relabel", "dismiss", "open", ...PAGING], help: "helpUnnamed" },
  photo: { own: photoActions, filters: ["photo"], actions: [...Object.keys(photoActions), "similar", ...PAGING], help: "helpPhoto" },
  paint: { own: paintActions, filters: ["photo"], actions: [...Object.keys(paintActions), ...PAGING], help: "helpPaint" },
  waiting: { filters: ["order", "label", "status", "place"], actions: [...CARDS, ...PAGING] },
  checked: { filters: ["label", "place"], actions: [...CARDS, ...PAGING] },
  disputed: { actions: [...JUDGING, "open", "all", ...PAGING], help: "helpDisputed" },
  changed: { actions: [...CARDS, ...PAGING] },
  twins: { actions: ["merge", "split", "all", ...PAGING] },
  merged: { actions: ["split", "all", ...PAGING] },
  search: { actions: [...CARDS, ...PAGING] },
};
let [view, query] = ["stacks", null];
const isTyping = () => document.activeElement.matches("input:not([type=checkbox]), select") || byId("picker").open;
const hasStage = () => view === "photo" || view === "paint";
const focusWork = () => byId(hasStage() ? "stage" : "grid").focus({ preventScroll: true });

// `start` is a box to show in a photo, or a stack to begin with.
function open(name, start = null, isNew = name !== view) {
  view = name;
  const { filters = [], actions, help = "helpCards" } = VIEWS[view];
  const values = Object.fromEntries(filters.map((key) => [key, byId(key).value]));
  const words = view === "search" && query && !query.file ? { query: JSON.stringify(query) } : {};
  const address = `#${new URLSearchParams({ view, ...words, ...Object.fromEntries(Object.entries(values).filter(([, x]) => x)) })}`;
  history[isNew ? "pushState" : "replaceState"]({ canGoBack: isNew || history.state?.canGoBack }, "", address);
  for (const tab of document.querySelectorAll("nav button")) tab.ariaPressed = tab.dataset.view === view;
  for (const filter of document.querySelectorAll("[data-filter]")) filter.hidden = !filters.includes(filter.dataset.filter);
  for (const button of document.querySelectorAll("[data-action]")) button.hidden = ![...actions, "undo", "redo"].includes(button.dataset.action);
  const shown = { stage: hasStage(), things: view === "photo", brushes: view === "paint", cards: !hasStage(), beside: !hasStage() };
  for (const [id, isShown] of Object.entries(shown)) byId(id).hidden = !isShown;
  document.body.dataset.shown = view;
  byId("help").textContent = say(help);
  if (!isTyping()) focusWork();
  [closeCards, closeStacks, closePhoto].forEach((close) => close());
  closePaint(view === "paint");
  show([], "", "", say("loading"));
  // In turn, so that the list has every verdict that was given before it was asked for.
  return async () => {
    if (view !== name) return;
    if (name === "photo") await openPhoto(values.photo, start);
    else if (name === "paint") await openPaint(values.photo);
    else if (VIEWS[name].own) await openStacks(name, name === "unnamed" ? { ...values, status: name } : values, start);
    else if (name === "search") busyWith(openCards(name, { query }));
    else await openCards(name, values);
  };
}

const go = (name, start) => inTurn(open(name, start));

function search(wanted) {
  query = wanted;
  document.activeElement.blur();
  inTurn(open("search", null, true));
}

function turnPhoto(step) {
  const select = byId("photo");
  select.selectedIndex = (select.selectedIndex + step + select.length) % select.length;
  go(view);
}

// The like of a labelled box become a stack, which one key gives that label.
function findLike() {
  const thing = chosenThing();
  if (!thing) return tell(say("chooseFirst"));
  const [item, like] = [thing.items.at(-1), { photo: byId("photo").value, box: thing.box }];
  tell(say("searching"));
  return inTurn(() => {
    busyWith(ask("like", { ...like, label: item?.label ?? "", kind: item?.kind ?? "motif" }).then((found) => {
      const items = found.map((x) => ({ ...x, isOther: Boolean(x.label) && x.label !== item?.label }));
      if (!items.length) return tell(say("nothing"));
      tell("");
      return view === "photo" && !isTyping() && go("stacks", { items, label: item?.label ?? "", like: item && { id: item.label, kind: item.kind } });
    }));
  });
}

async function showAgain(where, action) {
  if (where.photo) byId("photo").value = where.photo;
  if (where.stack) await open(where.view, structuredClone(action === "undo" ? where.stack : where.rest))();
  else if (where.view === view && !VIEWS[view].own) await refreshCards();
  else await open(where.view, where.box)();
}

function act(name) {
  const item = grid.items[grid.current];
  if (name === "undo" || name === "redo") return inTurn(() => retrace(name, showAgain));
  if (PAGING.includes(name) && VIEWS[view].filters?.includes("photo")) return turnPhoto(name === "next" ? 1 : -1);
  if (name === "similar") return view === "photo" ? findLike() : item && search({ like: { photo: item.photo, box: item.box } });
  if (name !== "open") return document.body.dataset.shown === "photo" || item || VIEWS[view].own || PAGING.includes(name) ? (VIEWS[view].own ?? cardActions)[name]() : null;
  if (item) byId("photo").value = item.photo;
  return item && go("photo", item.box);
}

function fill(id, options) {
  const [select, key] = [byId(id), JSON.stringify(options)];
  if (select.filledWith === key) return;
  const { value } = select;
  select.replaceChildren(...options.map(([own, text]) => make("option", { value: own }, text)));
  select.filledWith = key;
  if (options.some(([own]) => own === value)) select.value = value;
}

addEventListener("lists", () => {
  const [all, photos] = [["", say("allOf")], [...survey.photos.values()]];
  const labels = survey.labels.filter((x) => survey.used.has(x.id)).map((x) => [x.id, x.name]);
  fill("order", [...(survey.hasDisagreements ? ["disagreement"] : []), "random", "score"].map((order) => [order, say(order)]));
  fill("label", [all, ...[...new Map(labels)].sort((a, b) => naturally(a[1], b[1]))]);
  fill("status", [all, ...["accepted", "suggested", "rejected"].map((status) => [status, say(status)])]);
  fill("place", [all, ...placesOf(photos.map(({ name }) => name)).map((place) => [place, place])]);
  fill("photo", photos.map(({ key, name, complete }) => [key, complete ? `✓ ${name}` : name]));
});
addEventListener("taught", restack);

// A command needs Alt, so no word is one, however it is typed. A key is known by its letter or, where
// Option or an input method has changed that, by its place.
document.addEventListener("keydown", (event) => {
  const { target, key, altKey } = event;
  const hasControl = event.ctrlKey || event.metaKey;
  const letter = /^[a-z]$/i.test(key) ? key.toUpperCase() : event.code.replace(/^Key/, "");
  if (target.matches("select")) target.hasKeys = true;
  if (byId("picker").open || event.isComposing) return null;
  const button = altKey && !hasControl && document.querySelector(`[data-action][data-key="${CSS.escape(letter)}"]:not([hidden])`);
  const stepping = hasControl && !altKey && !isTyping() && { Z: event.shiftKey ? "redo" : "undo", Y: "redo" }[letter];
  if (button || stepping) {
    focusWork();
    // A key that is held down would go on to what nobody has seen.
    if (!event.repeat) act(stepping || button.dataset.action);
  } else if (isTyping()) {
    return (key === "Escape" || (key === "Enter" && target.id !== "query")) && focusWork();
  } else if (altKey || hasControl) {
    return null;
  } else if (key === "Escape" && view === "photo" && !chosenThing() && history.state?.canGoBack) {
    history.back();
  } else if (key === "/") {
    byId("query").focus();
  } else if (/^(\p{L}|Process)$/u.test(key)) {
    tell(say("notACommand"));
  } else if ((key === " " && target.matches("button, a, input")) || !({ photo: onPhotoKey, paint: onPaintKey }[view] ?? onKey)(event)) {
    return null;
  }
  return event.preventDefault();
});

for (const button of document.querySelectorAll("[data-action], [data-view]")) {
  button.addEventListener("click", () => {
    focusWork();
    if (button.dataset.action) act(button.dataset.action);
    else {
      tell("");
      go(button.dataset.view);
    }
  });
}
for (const select of FILTERS.map(byId)) {
  select.addEventListener("pointerdown", () => { select.hasKeys = false; });
  select.addEventListener("blur", () => { select.hasKeys = false; });
  // Typing in a closed list changes it at each letter, and the next letter is still for the list.
  select.addEventListener("change", () => {
    if (select.hasKeys) tell(say("leaveList"));
    else focusWork();
    go(view);
  });
}
byId("query").addEventListener("keydown", ({ key, isComposing, target }) => {
  if (key === "Enter" && !isComposing && target.value.trim()) search({ words: target.value });
});
byId("upload").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) search({ file });
});
byId("context").addEventListener("click", () => act("open"));

function openAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const key of FILTERS) {
    // A filter that the address leaves out is off, and one that it names holds even if nothing fits.
    const [select, value] = [byId(key), wanted.get(key)];
    if (key === "label" && value && ![...select.options].some((option) => option.value === value)) noteLabel({ id: value });
    select.selectedIndex = Math.max([...select.options].findIndex((option) => option.value === value), 0);
  }
  if (wanted.has("query")) query = JSON.parse(wanted.get("query"));
  byId("query").value = wanted.has("query") ? query.words ?? "" : "";
  const first = survey.hasDisagreements ? "waiting" : "stacks";
  return open(Object.hasOwn(VIEWS, wanted.get("view")) ? wanted.get("view") : first, null, false);
}
addEventListener("popstate", () => inTurn(openAddress()));

inTurn(async () => {
  await readSurvey();
  watch();
  await openAddress()();
});
