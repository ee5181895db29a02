// The approvals that a page has open as cards, and what a person has typed or pressed on each.

import { Action } from "../../parts/action.js";
import { Folds } from "../../parts/folds.js";
import { Remedies } from "../../parts/remedies.js";
import { get } from "../../shell/api.js";
import { redraw } from "../../shell/redraw.js";
import { isUndecided } from "./stages.js";

const MOST_OPEN = 20;
// A card that has just come or moved may be under a click that was meant for something else.
const SETTLING_MS = 600;

class Card {
  note = "";
  deciding = new Action();
  folds = new Folds();
  remedies = new Remedies();
  #moves = 0;

  get isSettling() {
    return this.#moves > 0;
  }

  settle() {
    this.#moves++;
    setTimeout(() => {
      this.#moves--;
      redraw();
    }, SETTLING_MS);
  }
}

export class Desk {
  #cards = new Map();
  #progress = new Map();
  #seen = new Set();

  get cards() {
    return [...this.#cards.values()];
  }

  /** The ids of the cards, and of the approvals that go with them. */
  get followed() {
    const ids = this.cards.flatMap(({ story }) => story.context.together.map((call) => call.approval));
    return [...new Set([...this.#cards.keys(), ...ids.filter(Boolean)])].slice(0, 150).join();
  }

  has(id) {
    return this.#cards.has(id);
  }

  progressOf(id) {
    return this.#progress.get(id);
  }

  async add(id) {
    this.#show(await storyOf(id));
  }

  /** A decision is bound to the version that was shown, so a new one is loaded first. */
  async update(followed) {
    for (const { id, progress } of followed) this.#progress.set(id, progress);
    const changed = followed.filter(({ id, version }) => this.has(id) && this.#cards.get(id).story.version !== version);
    await Promise.all(changed.map(({ id }) => this.add(id)));
  }

  /** A card that has ended stays, to say how, until a new approval comes. So no new one is below it. */
  async takeFrom(pending) {
    const hasNews = pending.some(({ id }) => !this.#seen.has(id));
    this.#seen = new Set(pending.map(({ id }) => id));
    const ended = this.cards.filter(
      ({ story }) => !this.#seen.has(story.id) && !isUndecided(this.progressOf(story.id)),
    );
    const room = Math.max(0, MOST_OPEN - (this.#cards.size - ended.length));
    const next = pending.filter(({ id }) => !this.has(id)).slice(0, room);
    const stories = await Promise.all(next.map(({ id }) => storyOf(id)));
    this.#remove(hasNews ? ended : ended.slice(0, -MOST_OPEN));
    for (const story of stories) this.#show(story);
  }

  #show(story) {
    const card = this.#cards.get(story.id) ?? new Card();
    this.#cards.set(story.id, Object.assign(card, { story }));
    this.#progress.set(story.id, story.progress);
    card.settle();
  }

  #remove(cards) {
    for (const { story } of cards) this.#cards.delete(story.id);
    if (cards.length > 0) for (const card of this.cards) card.settle();
  }
}

const storyOf = (id) => get(`/approvals/${encodeURIComponent(id)}/story`);
