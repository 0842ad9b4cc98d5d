// Words, the server, and what is known of the survey.
const words = JSON.parse(byId("words").textContent);
export const say = (key, ...values) => fillIn(words.review[key] ?? words[key] ?? key, values);
export const KINDS = ["motif", "component", "damage", "style"];

// `values` may hold a `file`, which is then sent as the body.
export async function ask(name, { file, ...values } = {}) {
  const response = await fetch(`api/${name}${file ? `?${new URLSearchParams(values)}` : ""}`, {
    method: "POST",
    headers: { "Content-Type": file ? "application/octet-stream" : "application/json" },
    body: file ?? JSON.stringify(values),
  }).catch(() => { throw new Error(say("serverGone")); });
  const answer = await response.json().catch(() => ({ error: say(response.status === 403 ? "forbidden" : "failed") }));
  if (!response.ok) throw new Error(answer.error);
  return answer.result;
}

// An error stays until it has had time to be read, however quickly keys follow.
let errorUntil = 0;
export function tell(text, isError = false) {
  if (!isError && performance.now() < errorUntil) return;
  errorUntil = isError ? performance.now() + 5000 : 0;
  Object.assign(byId("message"), { textContent: text, className: isError ? "error" : "" });
}

let running = 0;
export function busyWith(promise) {
  document.body.ariaBusy = ++running > 0;
  return promise.catch((error) => tell(error.message, true))
    .finally(() => { document.body.ariaBusy = --running > 0; });
}

// Requests go out one after another. What they are about was settled when the key was pressed.
let last = Promise.resolve();
export const inTurn = (action) => { last = busyWith(last.then(action)); };
addEventListener("beforeunload", (event) => document.body.dataset.unsaved > 0 && event.preventDefault());

export const survey = { labels: [], used: new Set(), names: new Map(), photos: new Map() };
export const nameOf = (label) => survey.names.get(label) ?? (label === "non_motif" ? say(label) : label);
export const hasVerdict = (item) => ["confirmed", "corrected", "dismissed"].includes(item.status);

export async function readSurvey() {
  const { labels, used, names, photos, hasDisagreements } = await ask("lists");
  Object.assign(survey, {
    labels,
    hasDisagreements,
    used: new Set(used),
    names: new Map([...Object.entries(names), ...labels.map((label) => [label.id, label.name])]),
    photos: new Map(photos.sort((a, b) => naturally(a[1], b[1]))
      .map(([key, name, width, height, complete]) => [key, { key, name, width, height, complete }])),
  });
  dispatchEvent(new Event("lists"));
}

export function noteLabel(label) {
  if (!label?.id) return;
  survey.used.add(label.id);
  if (label.isNew && !survey.names.has(label.id)) {
    survey.labels.push({ id: label.id, kind: label.kind, name: label.id, names: [] });
    survey.names.set(label.id, label.id);
  }
  dispatchEvent(new Event("lists"));
}
