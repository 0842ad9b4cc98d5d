// Giving items a verdict. They show as being saved until the server has stored it.
import { redraw } from "./grid.js";
import { save } from "./history.js";
import { pickLabel } from "./picker.js";
import { ask, KINDS, nameOf, say, tell } from "./shared.js";

// Calls `then(action, label)` now, or when a label has been chosen.
export function withLabel(action, items, then) {
  if (!items.length) return;
  const own = items[0].kind;
  const kinds = [own, ...KINDS.filter((kind) => kind !== own)];
  const unlabelled = action === "confirm" ? items.filter((item) => !item.label).length : 0;
  if (action === "relabel" || unlabelled === items.length) pickLabel(kinds, (label) => then("relabel", label));
  else if (unlabelled) tell(say("labelFirst"), true);
  else then(action, {});
}

export function judge(action, label, items, where, { then, failed } = {}) {
  const names = [...new Set(label.id ? [label.id] : items.map((item) => item.label))].filter(Boolean).map(nameOf);
  // To confirm what the model took for background is to say that nothing is there.
  const text = (answer) => (action === "confirm" && answer.items.every((item) => item.status === "dismissed")
    ? say("done_background", items.length)
    : say(`done_${action}`, items.length, names.slice(0, 3).join(", ") || say("unlabelled")));
  const become = (now) => {
    items.forEach((item, n) => Object.assign(item, now[n], { isSaving: !now.length }));
    redraw(items);
  };
  become([]);
  save("judge", () => ({ action, items, label: label.id, kind: label.kind }), text, where, {
    async then(answer) {
      become(answer.items);
      await then?.();
    },
    async failed() {
      become(await ask("current", { items }).catch(() => items));
      await failed?.();
    },
  });
}
