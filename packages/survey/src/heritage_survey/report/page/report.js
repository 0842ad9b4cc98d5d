"use strict";
// Filters and tabs. They live in the address, so that Back and reloading keep to the report.
const VIEWS = {
  index: indexView, dwellings: dwellingsView, photos: photosView, motifs: motifsView, counts: countsView,
  condition: conditionView, failed: failedView,
};
const FILTERS = ["place", "label", "status"];
const option = (value, text) => make("option", { value }, text);

function fillFilters() {
  const places = placesOf(data.photos.map((photo) => photo.name));
  byId("place").append(option("", say("all")), ...places.map((place) => option(place, place)));
  const families = [...groupBy([...data.labels].sort(inOrder), familyKey)];
  byId("label").append(option("", say("all")), ...families.map(([key, labels]) => (
    make("optgroup", { label: labels[0].familyName }, [
      option(key, say("wholeFamily", labels[0].familyName)),
      labels.map((label) => option(labelKey(label), label.name)),
    ])
  )));
  byId("status").append(...Object.keys(STATUSES).map((s) => option(s, say(s))));
}

function render() {
  const counts = tally(photosHere());
  // A survey of damage alone has not looked for motifs, so it does not say that there are none.
  const isDamageOnly = data.assessesDamage && !data.labels.some(({ kind }) => kind === "motif" || kind === "component");
  const names = Object.entries(tallyNames()).slice(isDamageOnly ? 2 : 0);
  byId("headline").replaceChildren(...names.map(([key, name]) => (
    make("div", {}, [make("dt", {}, name), make("dd", { id: `count-${key}` }, `${counts[key]}`)])
  )));
  for (const tab of document.querySelectorAll("nav button")) {
    tab.setAttribute("aria-pressed", tab.dataset.view === state.view);
  }
  for (const filter of FILTERS) byId(filter).value = state[filter];
  byId("filters").textContent = FILTERS.map((key) => `${say(key)}: ${byId(key).selectedOptions[0].text}`).join(" · ");
  const parts = VIEWS[state.view]();
  if (!parts.length) parts.push(note(say("nothing")));
  if (state.status === "rejected") parts.unshift(note(say("nearMisses", data.nearMisses)));
  byId("view").replaceChildren(...parts);
}

function change(key, value) {
  state[key] = value;
  const changed = Object.entries(state).filter(([name, now]) => now !== DEFAULTS[name]);
  history.pushState(null, "", `#${new URLSearchParams(changed)}`);
  render();
}

// Take the state from the address, and say whether that changed it.
function readAddress() {
  const before = JSON.stringify(state);
  Object.assign(state, DEFAULTS);
  for (const [key, value] of new URLSearchParams(location.hash.slice(1))) {
    const allowed = FILTERS.includes(key) ? [...byId(key).options].map((o) => o.value) : Object.keys(VIEWS);
    if (key in DEFAULTS && allowed.includes(value)) state[key] = value;
  }
  return JSON.stringify(state) !== before;
}

fillFilters();
readAddress();
addEventListener("popstate", () => readAddress() && render());
for (const key of FILTERS) byId(key).addEventListener("change", ({ target }) => change(key, target.value));
for (const tab of document.querySelectorAll("nav button")) {
  tab.addEventListener("click", () => change("view", tab.dataset.view));
}
const flawed = data.photos.filter((photo) => photo.flaws.length).length;
if (flawed) byId("headline").after(make("p", { class: "note flaw" }, say("flawed", flawed)));
render();
// The page may have been sent without the folder beside it.
if (data.photos.length) make("img", { onerror: () => { byId("no-pictures").hidden = false; }, src: fileOf(data.photos[0], "small.jpg") });
// A picture that was never scrolled to would print blank.
addEventListener("beforeprint", () => { for (const image of document.images) image.loading = "eager"; });
