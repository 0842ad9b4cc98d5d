"use strict";
// Deals the register's blocks onto A4 pages. Browsers cannot put page numbers in a table of contents,
// and only some print running headings, so the document does both itself.
const source = document.querySelector("main");
const blocks = [...source.children];
const pages = [];
let body, heading;

function startPage() {
  const page = document.getElementById("sheet").content.firstElementChild.cloneNode(true);
  page.querySelector(".running").textContent = heading;
  pages.push(document.body.appendChild(page));
  body = page.querySelector(".body");
}

const overflows = () => body.scrollHeight > body.clientHeight;

// Move a block that does not fit to a new page, together with a subheading just above it.
function carryOver(block) {
  const above = block.previousElementSibling;
  const moved = above?.matches("h3") ? [above, block] : [block];
  if (moved[0] === body.firstElementChild || moved[0].previousElementSibling.matches("h2")) return;
  startPage();
  body.append(...moved);
}

// Nothing may be cut off, so what is taller than a page is printed smaller.
function shrinkToFit(block) {
  for (let zoom = 0.9; overflows() && zoom > 0.05; zoom *= 0.9) block.style.zoom = zoom;
}

// A table goes on under its header on the next page. A short one moves there whole.
function placeTable(table) {
  const rows = [...table.tBodies[0].rows];
  table.tBodies[0].replaceChildren();
  const blank = table.cloneNode(true);
  let part = body.appendChild(table);
  for (const row of rows) {
    part.tBodies[0].append(row);
    if (overflows() && (rows.length <= 15 || part.tBodies[0].rows.length <= 3)) carryOver(part);
    if (overflows() && part.tBodies[0].rows.length > 1) {
      startPage();
      part = body.appendChild(blank.cloneNode(true));
      part.tBodies[0].append(row);
    }
    shrinkToFit(row);
  }
}

source.remove();
for (const block of blocks) {
  if (block.matches("h2")) {
    heading = block.textContent;
    startPage();
  }
  if (block.matches(".definitions")) document.body.prepend(block);
  else if (block.matches("table")) placeTable(block);
  else body.append(block);
  if (block.matches("h3, table, .definitions")) continue;
  if (overflows()) carryOver(block);
  shrinkToFit(block);
}

// The cover is page 1, so that these numbers are also those of a PDF viewer.
const numbers = new Map(pages.map((page, index) => [page, index + 2]));
for (const [page, number] of numbers) page.querySelector(".folio").textContent = `${number} / ${pages.length + 1}`;
for (const link of document.querySelectorAll(".contents a")) {
  link.closest("tr").lastElementChild.textContent = numbers.get(document.querySelector(link.hash).closest(".page"));
}
