// The browser's notification of a new approval. A browser has none for plain HTTP from another machine.

import { approvalLink } from "./links.js";
import { redraw } from "./redraw.js";

export const canAskToNotify = () => isSecureContext && globalThis.Notification?.permission === "default";
export const askToNotify = () => Notification.requestPermission().then(redraw);

export function notify({ id, summary }) {
  if (globalThis.Notification?.permission !== "granted") return;
  try {
    // The tag keeps several tabs from each showing one.
    const notification = new Notification("A call waits for approval", { body: summary, tag: id });
    notification.onclick = () => {
      location.hash = approvalLink(id);
      focus();
      notification.close();
    };
  } catch {
    // A phone's browser lets only a service worker notify.
  }
}
