// What stands around every page: the header, and a warning when the proxy does not answer.

import { Action } from "../parts/action.js";
import { ROUTES } from "../routes.js";
import { h } from "./dom.js";
import { link } from "./links.js";
import { may, session, signOut } from "./session.js";
import { switchTheme, theme } from "./theme.js";
import { waiting } from "./waiting.js";

const signingOut = new Action();

export function frame(content, path, trouble) {
  const logo = h("img", { src: "/console/icon.svg", alt: "", width: 22, height: 22 });
  return [
    h("header", h("a.brand", { href: "#/" }, logo, "checkrein"), session.me && menu(path), tools()),
    trouble && h("p.trouble", { role: "alert" }, `${trouble} This page will catch up when it is back.`),
    h("main", { tabindex: -1 }, content),
  ];
}

function menu(path) {
  const section = `/${path.split("/")[1]}`;
  const item = (route) =>
    h(
      "a",
      { key: route.path, href: link(route.path), "aria-current": route.path === section },
      route.menu,
      route.path === "/approvals" && waiting.label && h("span.count", waiting.label),
    );
  const offered = ROUTES.filter((route) => route.menu && (!route.may || may(route.may)));
  return h("nav", { "aria-label": "Pages" }, offered.map(item));
}

function tools() {
  const { me } = session;
  const standing = me && [me.role !== me.name && me.role, me.team].filter(Boolean).join(", ");
  return h(
    ".tools",
    me && h("span.who-am-i", h("strong", me.name), standing && ` (${standing})`),
    h("button.quiet", { type: "button", onclick: switchTheme }, theme() === "dark" ? "Light" : "Dark"),
    me && [signingOut.button("Sign out", signOut, { class: "quiet" }), signingOut.problem()],
  );
}
