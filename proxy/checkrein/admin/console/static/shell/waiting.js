// How many calls wait for a person, for the header and the tab's title. It is checked even while the tab is hidden.

import { get } from "./api.js";

export const waiting = { label: "" };

export async function checkWaiting() {
  const { items, next } = await get("/approvals", { state: "pending" });
  waiting.label = items.length ? `${items.length}${next ? "+" : ""}` : "";
}
