"use strict";
// The condition tab: buildings ranked by their share of damage, and each photo's map.
const DAMAGE_COLOURS = [
  "#f0e442", "#d55e00", "#e69f00", "#56b4e9", "#cc79a7", "#0072b2",
  "#882255", "#332288", "#999933", "#ff3d6e", "#aa4499", "#661100",
];
const sumOf = (areas) => areas.reduce((sum, area) => sum + area.share, 0);

// Each class on any map with its colour, those that are no damage last.
const mapColours = (() => {
  const isDamage = new Map(data.photos.flatMap((p) => p.areas.map((a) => [a.label, a.isDamage])));
  const labels = [...isDamage.keys()].sort((a, b) => isDamage.get(b) - isDamage.get(a) || inOrder(a, b));
  return new Map(labels.map((label, n) => (
    [label, isDamage.get(label) ? DAMAGE_COLOURS[n % DAMAGE_COLOURS.length] : "#009e73"]
  )));
})();

// The first area lies on top. One with no key is the rest of the photo.
function mapOf(photo) {
  const map = make("g", { class: "map" });
  outlinesOf(photo).then((paths) => map.append(...[...photo.areas].reverse().map(({ key, label }) => {
    const d = key ? paths[key] ?? "" : `M0,0H${photo.width}V${photo.height}H0Z`;
    return make("path", { d, class: "area", style: `fill: ${mapColours.get(label)}` }, make("title", {}, label.name));
  })));
  return map;
}

function mapCard(photo) {
  const { width, height } = photo;
  const image = make("image", { href: fileOf(photo, "small.jpg"), width, height });
  return make("button", { class: "photo", onclick: () => openViewer(photo) }, [
    make("svg", { viewBox: `0 0 ${width} ${height}` }, [image, mapOf(photo)]),
    make("span", {}, photo.name),
    make("small", {}, `${say("assessed")} ${percent(sumOf(photo.areas))}`),
  ]);
}

// Damage that a finder boxed, and nobody has confirmed, is counted and not measured.
function countedDamage(photos) {
  const isCounted = (f) => f.label.kind === "damage" && f.object && !f.photo.areas.some((a) => a.key?.startsWith(`${f.key}:`));
  const labels = [...new Set(photos.flatMap((p) => p.findings.filter(isCounted).map((f) => f.label)))].sort(inOrder);
  const rows = [...groupBy(photos, (photo) => photo.building)].map(([building, own]) => {
    const found = own.flatMap((photo) => photo.findings.filter(isCounted));
    return [building || say("topFolder"), own.length, ...labels.map((x) => countObjects(found.filter((f) => f.label === x)))];
  });
  const header = [say("building"), say("photos"), ...labels.map((x) => x.name)];
  return labels.length ? [make("h2", {}, say("damageCounted")), ...table(header, rows)] : [];
}

function conditionView() {
  const { header, rows, shareColumns, note: about } = data.condition;
  const photos = photosHere();
  const counted = countedDamage(photos);
  if (!rows.length) return data.assessesDamage ? counted : [note(say("noDamageModel"))];
  // The ranks are those of the whole survey.
  const holds = (outer, inner) => !outer || `${inner}/`.startsWith(`${outer}/`);
  const here = rows.filter(([building]) => holds(state.place, building) || (building && holds(building, state.place)));
  const cell = (value, column) => {
    if (shareColumns.includes(column) && value !== null) return percent(value);
    return column === 1 || value === null ? { share: null, toString: () => `${value ?? "–"}` } : value;
  };
  const legend = [...mapColours].map(([label, colour]) => make("span", { style: `--kind: ${colour}` }, label.name));
  return [
    make("h2", {}, say("byBuilding")),
    note(about),
    ...table(header, here.map(([, cells]) => cells.map(cell))),
    ...counted,
    make("h2", {}, say("maps")),
    make("p", { class: "legend" }, [legend, make("span", { style: "--kind: transparent" }, say("uncoloured"))]),
    ...paged(photos, 36, mapCard, make("div", { class: "photos" })),
  ];
}
