// How many calls wait for a person, for the header and the tab's title. It is checked even while the tab is hidden.

import { get } from "./api.js";
import { notify } from "./notifications.js";

const MOST_AT_ONCE = 5;

export const waiting = { label: "" };

let newestSeen = null; // Ids begin with the time.

export async function checkWaiting() {
  const queue = await get("/approvals/queue", { pending: MOST_AT_ONCE });
  waiting.label = queue.waiting ? String(queue.waiting) : "";
  const fresh = queue.pending.filter(({ id }) => id > (newestSeen ?? ""));
  if (newestSeen !== null) fresh.forEach(notify);
  newestSeen = fresh[0]?.id ?? newestSeen ?? "";
}
