"use strict";
// One photo, large, with its outlines and a list of its findings.
let viewed = null;

function openViewer(photo, chosen = null) {
  viewed = photo;
  const findings = matching(photo).sort((a, b) => inOrder(a.label, b.label) || b.score - a.score);
  const rows = new Map();
  const paths = new Map();
  function choose(finding, scroll) {
    chosen = finding;
    for (const nodes of [rows, paths]) {
      for (const [other, node] of nodes) node.classList.toggle("chosen", other === finding);
    }
    if (scroll) rows.get(finding)?.scrollIntoView({ block: "nearest" });
  }

  for (const finding of findings) {
    const parent = photo.findings[finding.parent];
    const details = [finding.object && `№ ${finding.object}`, finding.label.familyName, parent && say("partOf", parent.label.name)];
    const pick = () => choose(finding, false);
    rows.set(finding, make("li", { class: finding.label.kind, tabindex: 0, onclick: pick, onfocus: pick }, [
      cropImage(finding),
      make("div", {}, [
        make("strong", {}, finding.label.name),
        make("small", {}, details.filter(Boolean).join(" · ")),
        make("small", {}, `${statusText(finding)} ${scoreText(finding)}`),
        ...finding.remarks.map((remark) => make("small", {}, remark)),
      ]),
    ]));
  }
  byId("viewer-name").textContent = [photo.name, flawText(photo), photo.remark].filter(Boolean).join(" · ");
  byId("viewer-list").replaceChildren(...rows.values());
  byId("viewer-photo").replaceChildren(outlinedPhoto(photo, findings, "photo.jpg", (path, finding) => {
    paths.set(finding, path);
    path.classList.toggle("chosen", finding === chosen);
    path.addEventListener("click", () => choose(finding, true));
  }));
  if (state.view === "condition") byId("viewer-photo").querySelector("image").after(mapOf(photo));
  if (!byId("viewer").open) {
    history.pushState("viewer", "");
    byId("viewer").showModal();
  }
  choose(chosen, true);
}

function stepViewer(step) {
  const photos = listedPhotos();
  openViewer(photos.at((photos.indexOf(viewed) + step) % photos.length));
}

byId("viewer-previous").addEventListener("click", () => stepViewer(-1));
byId("viewer-next").addEventListener("click", () => stepViewer(1));
byId("viewer-close").addEventListener("click", () => byId("viewer").close());
byId("viewer-outlines").addEventListener("change", ({ target }) => {
  byId("viewer-photo").classList.toggle("plain", !target.checked);
});
// Back closes the photo, and does not leave the report.
addEventListener("popstate", () => byId("viewer").close());
byId("viewer").addEventListener("close", () => history.state === "viewer" && history.back());
// On the document, because stepping replaces the row that had the focus.
document.addEventListener("keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && byId("viewer").open) stepViewer(step);
});
