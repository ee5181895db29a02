// Starts the console: follows the address, keeps its page fresh, and draws it.

import { signInPage } from "./pages/sign_in.js";
import { frame } from "./shell/frame.js";
import { patch } from "./shell/patch.js";
import { onRedraw, onReload } from "./shell/redraw.js";
import { keepingPlace } from "./shell/scroll.js";
import { checkSession, session, useSignInLink } from "./shell/session.js";
import { applyTheme } from "./shell/theme.js";
import { visitAddress } from "./shell/visits.js";
import { checkWaiting, waiting } from "./shell/waiting.js";

const [REFRESH_MS, SLOWEST_REFRESH_MS] = [2000, 6000];
const signIn = signInPage();
let visit;
let trouble = ""; // Why what is shown may be out of date.

function draw() {
  paint();
  visit.reveal();
}

function paint() {
  const title = session.isSignedOut ? signIn.title : visit.title;
  document.title = `${waiting.label && `(${waiting.label}) `}${title} · checkrein`;
  const content = session.isSignedOut ? signIn.draw() : visit.draw();
  keepingPlace(() => patch(document.body, frame(content, visit.path, trouble)));
}

async function refresh() {
  try {
    if (!session.me) await checkSession();
    await Promise.all([checkWaiting(), document.hidden || visit.load()]);
    trouble = "";
  } catch (error) {
    if (error.status === undefined) throw error;
    if (error.status === 401) session.end();
    trouble = error.status === 401 ? "" : error.message;
  }
  draw();
}

async function navigate() {
  await useSignInLink();
  const previous = visit;
  visit = visitAddress(previous);
  const scroll = visit.scroll;
  paint();
  scrollTo(0, scroll);
  visit.reveal();
  if (previous && previous.path !== visit.path) document.querySelector("main").focus({ preventScroll: true });
  if (!session.isSignedOut) await refresh();
}

/** A link to the address that is already shown causes no `hashchange`. */
function followLinkToHere({ target }) {
  if (target.closest("a")?.getAttribute("href") !== location.hash) return;
  visit.aim();
  visit.reveal();
}

/** A page whose data is slow to gather is refreshed less often, so that it takes little from the agents. */
function keepFresh(wait = REFRESH_MS) {
  setTimeout(async () => {
    const began = performance.now();
    try {
      if (!session.isSignedOut) await refresh();
    } finally {
      keepFresh(Math.min(SLOWEST_REFRESH_MS, Math.max(REFRESH_MS, 5 * (performance.now() - began))));
    }
  }, wait);
}

history.scrollRestoration = "manual";
onRedraw(draw);
onReload(refresh);
addEventListener("hashchange", navigate);
addEventListener("click", followLinkToHere);
document.addEventListener("visibilitychange", () => document.hidden || session.isSignedOut || refresh());
applyTheme();
navigate().finally(keepFresh);
