"use strict";
// The motifs tab: motifs and families by place and by component. The census has counted them.
const census = read("census");
census.groups.forEach((group, number) => Object.assign(group, { number }));
const [allMotifs] = census.groups;
const allFamilies = census.groups.filter(({ ids }) => ids.length === 1);
const seriesOf = ({ ids }) => `series-${allFamilies.findIndex((family) => family.ids[0] === ids[0]) % 10}`;

// A place that nobody checked has null, a blank, where a checked one has 0.
function motifCount(place, group, host = 0) {
  const { isChecked: isKnown, sure, suggested } = census.places[place];
  const key = `${host} ${group.number}`;
  return state.status === "suggested" ? suggested[key] ?? 0 : sure[key] ?? (isKnown ? 0 : null);
}

const numberCell = (value) => make("td", { class: value === 0 ? "number zero" : "number" }, `${value ?? ""}`);
const barOf = (group, share, title) => make("span", { class: seriesOf(group), style: `width: ${100 * share}%`, title });
const chartCell = (bars) => make("td", { class: "chart" }, make("span", { class: "stack" }, bars));

function countTable(title, header, items, cellsOf) {
  const body = make("tbody");
  const head = make("thead", {}, make("tr", {}, header.map((name) => make("th", {}, name))));
  const whole = make("div", { class: "wide" }, make("table", { class: header.length > 12 ? "census many" : "census" }, [head, body]));
  return [make("h2", {}, title), ...paged(items, 200, (item) => make("tr", {}, cellsOf(item)), whole, body)];
}

function totalsTable(title, corner, place, groups) {
  const largest = Math.max(...groups.map((group) => motifCount(place, group)));
  return make("section", {}, countTable(title, [corner, say("objects"), data.words.counting.share, ""], groups, (group) => {
    const count = motifCount(place, group);
    const share = percent(count / motifCount(place, allMotifs));
    return [make("td", {}, group.name), numberCell(count), numberCell(share), chartCell(barOf(group, count / largest, `${share}`))];
  }));
}

// Each row is a name, a place and a host. Its bar shows the columns' shares of all the row's motifs.
function crossTable(title, corner, rows, groups) {
  const words = data.words.counting;
  const heading = (group) => make("span", {}, [make("span", { class: "name" }, group.name), make("i", { class: seriesOf(group) })]);
  const header = [corner, ...groups.map(heading), state.label ? words.allMotifs : words.total, words.share];
  return countTable(title, header, rows, ([name, place, host]) => {
    const [all, ...counts] = [allMotifs, ...groups].map((group) => motifCount(place, group, host));
    const bars = groups.map((group, n) => (counts[n] ? barOf(group, counts[n] / all, `${group.name} ${percent(counts[n] / all)}`) : []));
    const isSum = !host && census.listed.some((other) => other !== place && other.startsWith(place));
    return [make("td", isSum ? { class: "sum" } : {}, name), counts.map(numberCell), numberCell(all), chartCell(bars)];
  });
}

function motifsView() {
  const [words, here] = [data.words.counting, state.place && `${state.place}/`];
  const about = note(state.status === "suggested" ? words.aboutSuggested : `${data.words.export.sureCounted} ${words.about}`);
  const isChosen = ({ ids: [family, id] }) => hasLabel({ label: { kind: "motif", family, id } });
  const motifs = census.groups.filter((group) => group.ids.length === 2 && isChosen(group) && motifCount(here, group));
  const families = allFamilies.filter(({ ids }) => motifs.some((motif) => motif.ids[0] === ids[0]));
  if (!motifs.length) return [about, make("p", {}, state.label || state.status === "suggested" ? say("nothing") : words.noneSure)];
  const places = census.listed.filter((place) => place.startsWith(here)).map((x) => [x.slice(0, -1) || say("topFolder"), x, 0]);
  const hosts = census.hosts.map((name, host) => [name, here, host])
    .filter(([, , host]) => host && motifs.some((motif) => motifCount(here, motif, host)));
  const crossed = (key, groups) => [
    ...(places.length ? crossTable(words[`${key}ByPlace`], say("place"), places, groups) : []),
    ...crossTable(words[`${key}ByComponent`], say("oneComponent"), hosts, groups),
  ];
  return [
    about,
    make("div", { class: "side-by-side" }, [
      totalsTable(words.families, say("family"), here, families),
      totalsTable(words.motifs, say("oneMotif"), here, motifs),
    ]),
    ...(state.label ? [] : crossed("families", families)),
    ...crossed("motifs", motifs),
  ];
}
