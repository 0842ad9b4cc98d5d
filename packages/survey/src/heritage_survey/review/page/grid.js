// The cards, the current one, and the selection. In a stack, what is selected is an odd one.
import { showContext } from "./context.js";
import { nameOf, say, survey } from "./shared.js";

const node = byId("grid");
export const grid = { items: [], current: 0, selected: new Set(), look: "" };

export const cropUrl = ({ photo, box }) => (
  `pictures/${photo}/${box.map((edge, n) => (n < 2 ? Math.floor(edge) : Math.ceil(edge))).join("_")}.jpg`
);

// An area of damage is its cells, which its box alone would hide.
function crop(item) {
  const photo = survey.photos.get(item.photo);
  if (!item.area || !photo) return make("img", { src: cropUrl(item), alt: "", title: photo?.name ?? "", draggable: false });
  const [x1, y1, x2, y2] = item.box;
  return make("svg", { viewBox: `${x1} ${y1} ${x2 - x1} ${y2 - y1}` }, [
    make("image", { href: `pictures/${photo.key}/photo.jpg`, width: photo.width, height: photo.height }),
    make("path", { d: item.area, class: "area" }),
  ]);
}

// Who said what. A label is named only where checkers disagree.
export const remarksOf = (item) => (item.verdicts ?? []).map(([label, remark], _, all) => (
  make("small", {}, all.some(([other]) => other !== label) ? `${label ? nameOf(label) : say("dismissed")}: ${remark}` : remark)
));

function card(item, number) {
  const status = item.isSaving ? "saving" : item.linked ?? item.status;
  const details = [item.change && say(item.change), status && say(status), item.score?.toFixed(2)];
  const onclick = (event) => {
    if (event.shiftKey) selectTo(number);
    else if (event.ctrlKey || event.metaKey || grid.look === "stack") toggle(number);
    else grid.selected.clear();
    moveTo(number);
  };
  const onpointermove = () => grid.look === "stack" && showContext(item);
  const blank = item.status === "dismissed" ? say("dismissed") : say("unlabelled");
  return make("div", { class: `card ${status} ${item.isOther ? "other" : ""} ${item.is_disputed ? "disputed" : ""}`, role: "option", "data-odd": say("odd"), onclick, onpointermove }, [
    make("div", {}, [item, item.twin].filter(Boolean).map(crop)),
    make("strong", {}, item.label ? nameOf(item.label) : blank),
    make("small", {}, details.filter(Boolean).join(" ") || "\u00a0"),
    remarksOf(item),
    (item.advice ?? []).map(([key, text]) => make("small", { title: text }, say(key, text))),
  ]);
}

// A stack is as large as will fit, for nothing in it may be out of sight when its key is pressed.
function fitStack() {
  const [count, width, height] = [grid.items.length, node.clientWidth - 32, node.clientHeight - 16];
  let across = Math.max(Math.ceil(width / 260), 1);
  while (across < count && Math.ceil(count / across) * ((width + 6) / across) > height) across++;
  node.style.setProperty("--columns", across);
}
new ResizeObserver(() => grid.look === "stack" && fitStack()).observe(node);

export function show(items, look = "", question = "", empty = say("nothing")) {
  Object.assign(grid, { items, look, selected: new Set([...items.keys()].filter((n) => look === "stack" && items[n].isOdd)) });
  byId("question").textContent = question;
  node.className = look;
  node.replaceChildren(...(items.length ? items.map(card) : [make("p", {}, empty)]));
  if (look === "stack") fitStack();
  moveTo(0);
}

export function redraw(items) {
  for (const number of items.map((item) => grid.items.indexOf(item)).filter((n) => n >= 0)) {
    node.children[number].replaceWith(card(grid.items[number], number));
  }
  moveTo(grid.current);
}

export function moveTo(number) {
  grid.current = Math.max(Math.min(number, grid.items.length - 1), 0);
  grid.items.forEach((_, n) => {
    node.children[n].classList.toggle("current", n === grid.current);
    node.children[n].ariaSelected = grid.selected.has(n);
    // The pick stays with the item, so a stack that comes back is as it was left.
    if (grid.look === "stack") grid.items[n].isOdd = grid.selected.has(n);
  });
  node.children[grid.current].scrollIntoView({ block: "nearest" });
  showContext(grid.items[grid.current]);
}

export const toggle = (number) => grid.selected.delete(number) || grid.selected.add(number);
export const columns = () => getComputedStyle(node).gridTemplateColumns.split(" ").length;

export function selectTo(number) {
  const last = Math.min(Math.max(grid.current, number), grid.items.length - 1);
  for (let n = Math.max(Math.min(grid.current, number), 0); n <= last; n++) grid.selected.add(n);
}

// What an action is for: a stack less its odd ones, the selection, or else the current card.
export function targets() {
  if (grid.look === "stack") return grid.items.filter((_, n) => !grid.selected.has(n));
  return grid.items.filter((_, n) => (grid.selected.size ? grid.selected.has(n) : n === grid.current));
}

export function onKey({ key, shiftKey }) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns(), ArrowDown: columns() }[key];
  if (step && shiftKey) selectTo(grid.current + step);
  else if (key === " " && grid.items.length) toggle(grid.current);
  else if (key === "Escape") grid.selected.clear();
  else if (!step) return false;
  moveTo(grid.current + (step ?? 0));
  return true;
}
