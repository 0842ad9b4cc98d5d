"use strict";
// The tabs. Each returns its elements for the current filters.
function listedPhotos() {
  const narrowed = state.label || state.status !== "kept";
  return photosHere().filter((photo) => !narrowed || matching(photo).length);
}

function cropCard(finding) {
  const { photo } = finding;
  const title = `${photo.name}\n${statusText(finding)}`;
  return make("button", { class: `crop ${finding.status}`, title, onclick: () => openViewer(photo, finding) }, [
    cropImage(finding),
    make("small", {}, homeOf(photo)),
    finding.object ? make("small", {}, `№ ${finding.object}`) : [],
    make("small", {}, `${say(finding.status)} ${scoreText(finding)}`),
  ]);
}

// Each building's best crop comes before any building's second.
function variedFirst(findings) {
  const sorted = findings.sort((a, b) => (
    isChecked(b) - isChecked(a) || a.photo.flaws.length - b.photo.flaws.length || b.score - a.score
  ));
  const ranked = [...groupBy(sorted, (f) => f.photo.building).values()]
    .flatMap((own) => own.map((finding, rank) => ({ finding, rank })));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ finding }) => finding);
}

function indexView() {
  const listed = photosHere().flatMap(matching);
  const byLabel = groupBy(listed, (finding) => finding.label);
  const labelSection = (label) => {
    const findings = byLabel.get(label);
    const buildings = new Set(findings.map((finding) => finding.photo.building)).size;
    return make("section", { class: "label" }, [
      make("h4", {}, [label.name, make("small", {}, say("inBuildings", findings.length, buildings))]),
      paged(variedFirst(findings), 8, cropCard, make("div", { class: "crops" })),
    ]);
  };
  const kinds = groupBy([...byLabel.keys()].sort(inOrder), (label) => label.kind);
  return [highlights(listed), ...[...kinds].map(([kind, labels]) => [
    make("h2", { class: kind }, say(kind)),
    ...[...groupBy(labels, familyKey).values()].flatMap((family) => [
      make("h3", {}, family[0].familyName),
      make("div", { class: "family" }, family.map(labelSection)),
    ]),
  ])].flat();
}

function photosView() {
  const card = (photo) => make("button", { class: "photo", onclick: () => openViewer(photo) }, [
    outlinedPhoto(photo, matching(photo), "small.jpg"),
    make("span", {}, photo.name),
    make("small", {}, say("findings", matching(photo).length)),
    make("small", { class: "flaw" }, flawText(photo)),
  ]);
  const photos = listedPhotos();
  const kinds = KINDS.filter((kind) => data.labels.some((label) => label.kind === kind));
  const legend = make("p", { class: "legend" }, kinds.map((k) => make("span", { class: k }, say(k))));
  return photos.length ? [legend, ...paged(photos, 36, card, make("div", { class: "photos" }))] : [];
}

function countsView() {
  const photos = photosHere();
  const depth = data.levels.length || photos.reduce((most, p) => Math.max(most, p.folders.length), 1);
  const levels = Array.from({ length: depth }, (_, n) => {
    const places = groupBy(photos, (photo) => photo.folders.slice(0, n + 1).join("/"));
    const rows = [...places].map(([place, own]) => [place || say("topFolder"), ...Object.values(tally(own))]);
    return [
      make("h2", {}, say("byLevel", data.levels[n] ?? say("level", n + 1))),
      ...table([say("place"), ...Object.values(tallyNames())], rows),
    ];
  });

  const kept = photos.flatMap((photo) => photo.findings).filter((f) => hasLabel(f) && f.status !== "rejected");
  const rows = [...groupBy(kept, (f) => f.label)].sort(([a], [b]) => inOrder(a, b)).map(([label, own]) => {
    const { accepted, suggested } = tally([...new Set(own.map((f) => f.photo))], (f) => f.label === label);
    const sure = own.filter(isSure).length;
    return [label.name, label.familyName, accepted, suggested, sure, own.length - sure, countObjects(own)];
  });
  const header = [
    "label", "family", "buildingsAcceptedLabel", "buildingsSuggestedLabel", "acceptedFindings", "suggestedFindings",
    "objects",
  ];
  return [...levels.flat(), make("h2", {}, say("byLabel")), ...table(header.map((key) => say(key)), rows)];
}

function failedView() {
  const header = [say("file"), say("reason")];
  const failed = data.failed.map(({ name, reason }) => [name, reason]);
  const flawed = photosHere().filter((photo) => photo.flaws.length).map((photo) => [photo.name, flawText(photo)]);
  return [
    ...(failed.length ? table(header, failed) : [note(say("noneFailed"))]),
    ...(flawed.length ? [make("h2", {}, say("retake")), ...table(header, flawed)] : []),
  ];
}
