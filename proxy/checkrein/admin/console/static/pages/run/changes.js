// The files that a run changed.

import { diffLines } from "../../parts/diff.js";
import { badge, card, muted } from "../../parts/layout.js";
import { h } from "../../shell/dom.js";

const TONES = { added: "allow", changed: "accent", deleted: "deny" };
const MOST_LINES_UNFOLDED = 60;

export function changesCard({ run, story, changes }, folds) {
  if (!story.snapshots) return null;
  if (!changes) return card("Files changed", h("p.muted", "Only the admin can see what is in files."));
  const { files, notes } = changes;
  const open = files.reduce((lines, file) => lines + file.diff.split("\n").length, 0) <= MOST_LINES_UNFOLDED;
  const content = (file) => () => [file.diff && diffLines(file.diff), file.note && h("p.caption", file.note)];
  return card(
    [
      "Files changed",
      files.length > 0 && h("span.end.muted.small", "To take them back: ", h("code", `checkrein undo ${run.id}`)),
    ],
    files.map((file) => folds.fold(`file ${file.path}`, fileSummary(file), content(file), { open, class: "file" })),
    files.length + notes.length === 0 && muted("None."),
    notes.map((note) => h("p.caption", note)),
  );
}

function fileSummary({ path, status, added, removed }) {
  return [
    badge(TONES[status], status),
    h("code", path),
    h(
      "span.end.unbroken.small",
      added > 0 && h("span.toned.allow", `+${added} `),
      removed > 0 && h("span.toned.deny", `−${removed}`),
    ),
  ];
}
