// The counts, and how learning stands. They are never waited for.
import { ask, busyWith, inTurn, nameOf, say, tell } from "./shared.js";

let [rounds, timer, isCounting] = [null, 0, false];

async function count() {
  if (isCounting) return soon();
  isCounting = true;
  const counts = await ask("counts").catch(() => null);
  isCounting = false;
  if (!counts) return null;
  byId("counts").textContent = say("counts", counts.checked, counts.kept, counts.objects, counts.complete);
  byId("notices").textContent = counts.notices.join(" ");
  return null;
}

function soon() {
  clearTimeout(timer);
  timer = setTimeout(count, 400);
}

function show({ isOn, isBusy, isTaught, isTakenBack, saved, error, changes, rounds: now }) {
  const totals = changes && Object.values(changes).map((own) => own.reduce((sum, [, n]) => sum + n, 0));
  const [added, relabelled, removed, accepted, withdrawn] = changes ? ["added", "relabelled", "removed", "accepted", "withdrawn"].map((key) => totals[Object.keys(changes).indexOf(key)]) : [];
  const node = byId("learning");
  node.dataset.busy = isBusy;
  node.textContent = isBusy ? say("learning") : error ? say("notLearnt", error) : changes ? say(isTakenBack ? "takenBack" : "learnt", added, removed, relabelled) : "";
  if (!isBusy && !error && (accepted || withdrawn)) node.textContent += say("statusChanges", accepted, withdrawn);
  if (!isBusy && saved) node.textContent += say("savedModel", saved);
  node.title = Object.entries(changes ?? {}).filter(([, own]) => own.length)
    .map(([change, own]) => `${say(change)}: ${own.map(([label, n]) => `${nameOf(label)} ${n}`).join(", ")}`).join("\n");
  byId("learn").checked = isOn;
  byId("take-back").hidden = !isTaught;
  document.querySelector("[data-view=changed]").hidden = !totals?.some(Boolean);
  if (rounds !== null && now !== rounds) dispatchEvent(new Event("taught"));
  rounds = now;
}

const turn = (value) => busyWith(ask("learning", { turn: value }).then(show));
byId("learn").addEventListener("change", ({ target }) => { turn(target.checked ? "on" : "off"); target.blur(); });
byId("take-back").addEventListener("click", () => turn("back"));
// In turn, so that it learns the strokes that are still being saved.
addEventListener("spread", () => inTurn(() => turn("spread").then(() => tell(say("spreading")))));
addEventListener("taught", () => byId("message").textContent === say("spreading") && tell(""));
for (const name of ["verdicts", "taught", "focus"]) addEventListener(name, soon);

export async function watch() {
  count();
  for (;;) {
    if (!document.hidden) await ask("learning").then(show, () => {});
    await new Promise((resolve) => { setTimeout(resolve, 1000); });
  }
}
