"use strict";
// Which dwellings have which motifs, and on which components.
function hostButton(host, findings, crops) {
  const sure = new Set(findings.filter(isSure).map((f) => f.object)).size;
  const unsure = countObjects(findings) - sure;
  const button = make("button", { class: sure ? "host sure" : "host", "aria-expanded": false }, [
    make("b", {}, `${countObjects(findings)}`),
    ` ${host ? host.name : say("noHost")}${host && sure && !findings.some((f) => isSure(f.photo.findings[f.parent] ?? {})) ? "?" : ""}`,
    sure && unsure ? make("small", {}, ` (${say("ofWhichSuggested", unsure)})`) : [],
  ]);
  button.addEventListener("click", () => {
    const opens = button.ariaExpanded === "false";
    for (const other of button.parentNode.querySelectorAll(".host")) other.ariaExpanded = opens && other === button;
    crops.replaceChildren(...(opens ? paged(variedFirst(findings), 12, cropCard, make("div", { class: "crops" })) : []));
  });
  return button;
}

const hostOf = (finding) => finding.photo.findings[finding.parent]?.label;

// The label filter may name a motif, or the component that it is on.
function motifsIn(photos) {
  const isChosen = (f) => hasLabel(f) || (hostOf(f) && hasLabel({ label: hostOf(f) }));
  return photos.flatMap((photo) => photo.findings).filter((f) => f.object && f.label.kind === "motif" && hasStatus(f) && isChosen(f));
}

function dwellingRows([building, photos]) {
  const motifs = motifsIn(photos);
  const byLabel = [...groupBy(motifs, (f) => f.label)].sort(([a], [b]) => inOrder(a, b));
  const rows = byLabel.map(([label, own]) => {
    // An object counts once, on a component if any of its photos shows one.
    const hosts = new Map(own.filter(hostOf).map((f) => [f.object, hostOf(f)]));
    const byHost = [...groupBy(own, (f) => hosts.get(f.object))].sort(([a, x], [b, y]) => !a - !b || y.length - x.length);
    const crops = make("div");
    return [make("td", {}, label.name), make("td", {}, [byHost.map(([host, found]) => hostButton(host, found, crops)), crops])];
  });
  if (!rows.length) rows.push([make("td", { colspan: 2, class: "note" }, say("noMotif"))]);
  rows[0].unshift(make("th", { scope: "rowgroup", rowspan: rows.length }, building || say("topFolder")));
  return make("tbody", {}, rows.map((cells) => make("tr", {}, cells)));
}

function dwellingsView() {
  const isShown = ([, photos]) => !state.label || motifsIn(photos).length;
  const buildings = [...groupBy(photosHere(), (photo) => photo.building)].filter(isShown);
  const header = ["dwelling", "oneMotif", "onWhat"].map((key) => make("th", {}, say(key)));
  const whole = make("table", { class: "dwellings" }, make("thead", {}, make("tr", {}, header)));
  return buildings.length ? [note(say("aboutDwellings")), ...paged(buildings, 40, dwellingRows, make("div", {}, whole), whole)] : [];
}
