"use strict";
const element = (id) => document.getElementById(id);
const review = JSON.parse(element("review").textContent);
const storageKey = `blind-review-${review.review}`;
let verdicts = {};
let position = 0;

const firstUnjudged = () => review.items.findIndex((item) => !(item.id in verdicts));
const say = (text) => { element("message").textContent = text; };

function record() {
  const rater = element("rater").value.trim();
  return JSON.stringify({ format: review.format, review: review.review, rater, verdicts });
}

function remember() {
  try {
    localStorage.setItem(storageKey, record());
  } catch {
    say("This browser keeps nothing: save your verdicts before you close the page.");
  }
}

function restore(text) {
  const saved = JSON.parse(text);
  if (saved.review !== review.review || !saved.verdicts) throw new Error("another review");
  verdicts = saved.verdicts;
  element("rater").value = saved.rater;
  position = Math.max(firstUnjudged(), 0);
}

function show() {
  const item = review.items[position];
  element("picture").src = review.pictures[item.picture];
  element("boxes").hidden = false;
  element("boxes").replaceChildren(...item.boxes.map((edges) => {
    const box = document.createElement("div");
    ["left", "top", "width", "height"].forEach((side, n) => { box.style[side] = `${edges[n] / 10}%`; });
    return box;
  }));
  for (const verdict of ["hit", "miss"]) {
    element(verdict).setAttribute("aria-pressed", verdicts[item.id] === verdict);
  }
  const judged = Object.keys(verdicts).length;
  element("progress").textContent = `Picture ${position + 1} of ${review.items.length} · ${judged} judged`;
  say(firstUnjudged() < 0 ? "All judged. Save your verdicts and send the file back." : "");
}

function move(step) {
  position = Math.min(Math.max(position + step, 0), review.items.length - 1);
  show();
}

function judge(verdict) {
  verdicts[review.items[position].id] = verdict;
  const skipped = position === review.items.length - 1 ? firstUnjudged() : -1;
  move(skipped < 0 ? 1 : skipped - position);
  remember();
}

function save() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([record()], { type: "application/json" }));
  link.download = `verdicts-${element("rater").value.trim() || review.review}.json`;
  link.click();
}

async function load(event) {
  const text = await event.target.files[0].text();
  event.target.value = "";
  const judged = Object.keys(verdicts).length;
  if (judged && !confirm(`Replace the ${judged} verdicts on this page with the file's?`)) return;
  try {
    restore(text);
  } catch {
    say("That file does not hold verdicts of this review.");
    return;
  }
  show();
  remember();
}

const actions = {
  hit: () => judge("hit"),
  miss: () => judge("miss"),
  back: () => move(-1),
  next: () => move(1),
  hide: () => { element("boxes").hidden = !element("boxes").hidden; },
  open: () => element("load").click(),
  save,
};
const keys = { h: "hit", m: "miss", arrowleft: "back", arrowright: "next", b: "hide", s: "save" };

for (const [id, action] of Object.entries(actions)) element(id).addEventListener("click", action);
element("load").addEventListener("change", load);
element("rater").addEventListener("input", remember);
element("picture").addEventListener("load", ({ target }) => {
  target.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
});
document.addEventListener("keydown", (event) => {
  if (event.target === element("rater")) {
    if (event.key === "Enter") event.target.blur();
    return;
  }
  // With a non-Latin keyboard layout, the key's place stands in for its letter.
  const name = keys[event.key.toLowerCase()] ?? keys[event.code.replace("Key", "").toLowerCase()];
  // A held key must not judge pictures that nobody saw.
  if (name && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) actions[name]();
});

try {
  restore(localStorage.getItem(storageKey));
} catch {
  // Nothing was judged in this browser yet.
}
show();
