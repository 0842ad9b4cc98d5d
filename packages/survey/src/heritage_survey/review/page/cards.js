// Lists of single cards: what waits, what is checked, pairs and the results of a search.
import { grid, moveTo, redraw, show, targets } from "./grid.js";
import { save } from "./history.js";
import { ask, hasVerdict, inTurn, say, tell } from "./shared.js";
import { judge, withLabel } from "./verdicts.js";

const SOURCES = {
  waiting: (filters, skip) => ask("waiting", { skip, ...filters }),
  checked: (filters, skip) => ask("checked", { skip, ...filters }),
  disputed: (_, skip) => ask("disputed", { skip }),
  changed: (_, skip) => ask("changed", { skip }),
  twins: (_, skip) => ask("twins", { skip, merged: false }),
  merged: (_, skip) => ask("twins", { skip, merged: true }),
  search: ({ query }, skip) => (query ? ask("search", { ...query, skip }) : []),
};
const LOOKS = { twins: "pairs", merged: "pairs" };
// `skips` has, for each page so far, how many items before it are still in the list.
let list = null;
const isDone = (item) => item.isSaving || item.linked || (!item.twin && hasVerdict(item) && !item.is_disputed);
const isListOfDone = () => ["checked", "changed", "search"].includes(list.view);

export async function openCards(view, filters, skips = [0]) {
  const own = (list = { view, filters, skips });
  show([], "", "", say(view === "search" ? "searching" : "loading"));
  try {
    const items = await SOURCES[view](filters, skips.at(-1));
    if (own === list) show(items, LOOKS[view]);
  } catch (error) {
    if (own === list) show([], "", "", error.message);
    throw error;
  }
}

export const closeCards = () => { list = null; };

function goOn(items) {
  const [last, { view, filters, skips }] = [grid.items.indexOf(items.at(-1)), list];
  grid.selected.clear();
  const after = grid.items.findIndex((item, n) => n > last && !isDone(item));
  const next = after < 0 ? grid.items.findIndex((item) => !isDone(item)) : after;
  moveTo(next < 0 ? last + 1 : next);
  if (next >= 0 || !["waiting", "twins"].includes(view)) return;
  const own = list;
  // No key may land on the next page before it is seen, nor again on this one.
  show([], "", "", say("loading"));
  inTurn(() => own === list && openCards(view, filters, skips));
}

function give(wanted) {
  const [items, { view }] = [targets(), list];
  withLabel(wanted, items, (action, label) => {
    judge(action, label, items, { view });
    goOn(items);
  });
}

function link(isSame) {
  const [items, arePairs] = [targets(), grid.look === "pairs"];
  const pairs = arePairs ? items.map((item) => [item, item.twin]) : items.slice(1).map((item) => [items[0], item]);
  if (!pairs.length) return tell(say("selectSeveral"), true);
  const mark = (state) => {
    for (const item of items) Object.assign(item, { isSaving: false }, state);
    redraw(items);
  };
  mark({ isSaving: true });
  save("link", () => ({ pairs, is_same: isSame }), () => say(isSame ? "done_merge" : "done_split", pairs.length), { view: list.view }, {
    then: () => mark(arePairs && { linked: isSame ? "merged" : "parted" }),
    failed: () => mark(),
  });
  return goOn(items);
}

function turn(step) {
  const { view, filters, skips } = list;
  const staying = grid.items.filter((item) => isListOfDone() || !isDone(item)).length;
  const next = step > 0 ? [...skips, skips.at(-1) + staying] : skips.slice(0, Math.max(skips.length - 1, 1));
  if (step < 0 || grid.items.length) inTurn(() => openCards(view, filters, next));
}

export const cardActions = {
  confirm: () => give("confirm"),
  relabel: () => give("relabel"),
  dismiss: () => give("dismiss"),
  merge: () => link(true),
  split: () => link(false),
  previous: () => turn(-1),
  next: () => turn(1),
  all() {
    const open = [...grid.items.keys()].filter((n) => isListOfDone() || !isDone(grid.items[n]));
    grid.selected = new Set(grid.selected.size ? [] : open);
    moveTo(grid.current);
  },
};

// After an undo or a redo: the cards that it changed, in place, or else the list again.
export async function refreshCards() {
  const isListed = grid.look !== "pairs" && !["checked", "disputed"].includes(list.view);
  const now = isListed ? await ask("current", { items: grid.items }) : [];
  const changed = grid.items.filter((item, n) => now[n] && ["status", "label"].some((key) => now[n][key] !== item[key]));
  if (!changed.length) return openCards(list.view, list.filters, list.skips);
  grid.items.forEach((item, n) => Object.assign(item, now[n]));
  redraw(changed);
  return moveTo(grid.items.indexOf(changed[0]));
}
