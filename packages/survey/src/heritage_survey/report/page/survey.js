"use strict";
// The survey's data, the filters on it, and counting.
const read = (id) => JSON.parse(document.getElementById(id).textContent);
const data = { ...read("data"), photos: read("photos"), labels: read("labels"), remarks: read("remarks") };
const say = (key, ...values) => fillIn(data.words[key], values);
const KINDS = ["motif", "component", "damage", "style"];
const NOTHING_FOUND = { name: say("nothingFound"), kind: "damage", order: Infinity };

data.photos.sort((a, b) => naturally(a.name, b.name));
for (const photo of data.photos) {
  photo.folders = photo.name.split("/").slice(0, -1);
  photo.flaws = photo.flaws.split(",").filter(Boolean);
  photo.findings = photo.findings.map(([key, label, score, status, reason, parent, hasCrop, remarks, object], number) => (
    { photo, number, key, label: data.labels[label], score, status, reason, parent, hasCrop, remarks: data.remarks[remarks], object }
  ));
  photo.areas = photo.areas.map(([key, label, share, isDamage]) => (
    { key, label: data.labels[label] ?? NOTHING_FOUND, share, isDamage }
  ));
}

const DEFAULTS = { view: "index", place: "", label: "", status: "kept" };
const state = { ...DEFAULTS };

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// A building goes by its last folders: as few as tell it from every other.
const endings = (building) => building.split("/").map((_, n, folders) => folders.slice(-1 - n).join("/"));
const namesakes = groupBy([...new Set(data.photos.map((photo) => photo.building))].flatMap(endings), (ending) => ending);
const homeOf = ({ building, name }) => endings(building).find((x) => namesakes.get(x).length === 1) || building || name;

const familyKey = (label) => `family:${label.kind}:${label.family}`;
const labelKey = (label) => `label:${label.kind}:${label.id}`;
const inOrder = (a, b) => (
  KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || a.order - b.order || a.name.localeCompare(b.name)
);
const hasLabel = ({ label }) => ["", familyKey(label), labelKey(label)].includes(state.label);
const isChecked = ({ status }) => status === "confirmed" || status === "corrected";
const isSure = (finding) => isChecked(finding) || finding.status === "accepted";
const STATUSES = {
  kept: ({ status }) => status !== "rejected",
  checked: isChecked,
  accepted: ({ status }) => status === "accepted",
  suggested: ({ status }) => status === "suggested",
  rejected: ({ status }) => status === "rejected",
};
const hasStatus = (finding) => STATUSES[state.status](finding);
// Findings that show one object have the same id.
const countObjects = (findings) => new Set(findings.map((f) => f.object).filter(Boolean)).size;
const matching = (photo) => photo.findings.filter((f) => hasLabel(f) && hasStatus(f));
const photosHere = () => data.photos.filter((p) => !state.place || p.name.startsWith(`${state.place}/`));

// Buildings with a motif or, when a label is chosen, with that label.
function tally(photos, counts = (f) => (state.label ? hasLabel(f) : f.label.kind === "motif")) {
  const accepted = new Set();
  const suggested = new Set();
  for (const photo of photos) {
    for (const finding of photo.findings.filter(counts)) {
      if (isSure(finding)) accepted.add(photo.building);
      if (finding.status === "suggested") suggested.add(photo.building);
    }
  }
  return {
    accepted: accepted.size,
    suggested: [...suggested].filter((building) => !accepted.has(building)).length,
    buildings: new Set(photos.map((photo) => photo.building)).size,
    photos: photos.length,
  };
}

const tallyNames = () => ({
  accepted: say(state.label ? "buildingsAcceptedLabel" : "buildingsAccepted"),
  suggested: say(state.label ? "buildingsSuggestedLabel" : "buildingsSuggested"),
  buildings: say("buildings"),
  photos: say("photos"),
});
