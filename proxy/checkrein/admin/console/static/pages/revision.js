// The files behind a revision of a policy, as they were when it was loaded.

import { when } from "../parts/format.js";
import { card, heading, muted } from "../parts/layout.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";

export function revisionPage(revision) {
  let loaded; // A revision never changes.
  return {
    title: `Revision ${revision}`,
    head: (_query, data) =>
      heading(["Revision ", h("code", revision)], data && muted(`First loaded ${when(data.loaded_at)}`)),
    async load() {
      if (loaded) return loaded;
      const { files, ...rest } = await get(`/policy/revisions/${encodeURIComponent(revision)}`);
      loaded = { ...rest, cards: files.map(fileCard) };
      return loaded;
    },
    draw: ({ cards }) => cards,
  };
}

function fileCard({ name, text, masked }) {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  return card(
    [h("code", name), masked && muted("Its secrets are masked")],
    h(
      "pre.source",
      lines.map((line) => h("span", line, "\n")),
    ),
  );
}
