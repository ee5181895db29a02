// A visit is an entry in the browser's history: a page, its query, its data and how far it was scrolled.

import { callout, empty } from "../parts/layout.js";
import { ROUTES } from "../routes.js";
import { h } from "./dom.js";
import { address } from "./links.js";

const KEPT = 20;
const visits = new Map();

class Visit {
  #loads = 0;
  #shown = 0;
  #isLoaded = false;
  #refusal = "";
  #target;

  /** Within one page, the visit `before` hands on its state, and its data until ours arrives. */
  constructor({ path, query }, before) {
    const isSamePage = before?.path === path;
    Object.assign(this, { path, query });
    this.page = isSamePage ? before.page : pageAt(path);
    this.data = isSamePage ? before.data : undefined;
    this.scroll = isSamePage && query.cursor === before.query.cursor ? before.scroll : 0;
    if (!isSamePage || this.page.target?.(query) !== this.page.target?.(before.query)) this.aim();
  }

  get title() {
    return this.page.title;
  }

  /** Asks for the element that the address points at, such as a turn, to be brought on screen. */
  aim() {
    this.#target = this.page.target?.(this.query);
  }

  /** Does that, once the element has been drawn. */
  reveal() {
    if (!this.#target || !this.data) return;
    document.getElementById(this.#target)?.scrollIntoView();
    this.#target = null;
  }

  /** A refusal, such as 404, takes the place of the data. Any other error is thrown, and the data stays. */
  async load() {
    const number = ++this.#loads;
    try {
      const data = (await this.page.load?.(this.query)) ?? {};
      if (number < this.#shown) return;
      [this.data, this.#shown, this.#isLoaded, this.#refusal] = [data, number, true, ""];
    } catch (error) {
      const isRefusal = error.status >= 400 && error.status < 500 && error.status !== 401;
      if (isRefusal || !this.#isLoaded) this.data = undefined;
      if (!isRefusal) throw error;
      this.#refusal = error.message;
    }
  }

  draw() {
    const { page, data, query } = this;
    return h(
      ".page",
      { key: this.path, "aria-busy": !this.#isLoaded && !this.#refusal },
      page.head?.(query, data),
      this.#refusal && h("div", { role: "alert" }, callout("deny", this.#refusal)),
      data && h(".content", page.draw(data, query)),
    );
  }
}

function pageAt(path) {
  const [, section, id] = path.match(/^(\/[^/]*)\/?(.*)$/s) ?? [];
  const route = ROUTES.find((each) => each.path === (id ? `${section}/*` : section));
  try {
    return route ? route.page(decodeURIComponent(id)) : missingPage();
  } catch (error) {
    if (error instanceof URIError) return missingPage();
    throw error;
  }
}

function missingPage() {
  const advice = h("p", "Check the address, or go to the ", h("a", { href: "#/" }, "overview"), ".");
  return { title: "Not found", draw: () => empty("There is no such page", advice) };
}

/** The visit for the browser's address. After Back or Forward it is the one that was left. */
export function visitAddress(current) {
  if (current) current.scroll = scrollY;
  const known = visits.get(history.state?.visit);
  if (known) return known;
  const [id, visit] = [Math.random(), new Visit(address(), current)];
  history.replaceState({ visit: id }, "");
  visits.set(id, visit);
  if (visits.size > KEPT) visits.delete(visits.keys().next().value);
  return visit;
}
