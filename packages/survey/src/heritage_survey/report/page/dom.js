"use strict";
// What the report and the review page share. Names only ever become text nodes, never markup.
const byId = (id) => document.getElementById(id);

function make(tag, attributes = {}, children = []) {
  const node = ["svg", "g", "path", "image", "rect", "title"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of [children].flat(2)) node.append(child);
  return node;
}

// House 2 comes before house 10.
const naturally = new Intl.Collator(document.documentElement.lang, { numeric: true }).compare;
const fillIn = (text, values) => text.replace(/\{(\d)\}/g, (_, n) => values[n]);
const placesOf = (names) => [...new Set(names.flatMap((name) => (
  name.split("/").slice(0, -1).map((_, n, folders) => folders.slice(0, n + 1).join("/"))
)))].sort(naturally);
