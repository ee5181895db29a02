import { Action } from "../parts/action.js";
import { field, input } from "../parts/forms.js";
import { get } from "../shell/api.js";
import { h } from "../shell/dom.js";
import { redraw } from "../shell/redraw.js";
import { session, signIn } from "../shell/session.js";

export function signInPage() {
  const signingIn = new Action();
  let known; // Who a single-sign-on proxy says that this is.

  async function askWho() {
    known = {};
    known = await get("/single-sign-on").catch(() => ({}));
    redraw();
  }

  function singleSignOn({ person, is_approver }) {
    if (!person) return null;
    return is_approver
      ? signingIn.button(`Continue as ${person}`, () => signIn({}), { class: "primary" })
      : h("p", `You are ${person}, and no approver has that name. Ask the admin for a key of that name.`);
  }

  function draw() {
    if (!known) askWho();
    return h(
      "form.card.sign-in",
      { onsubmit: signingIn.onsubmit("Sign in", signIn) },
      h("h1", "Sign in"),
      h("div", singleSignOn(known)),
      h(
        "p.muted",
        "Run ",
        h("code", "checkrein console"),
        " for a link that signs you in, or give the admin's or an approver's token.",
      ),
      field("Token", input("token", "", { type: "password", required: true })),
      h("p", signingIn.problem() || (session.problem && h("span.problem", { role: "alert" }, session.problem))),
      signingIn.submitButton("Sign in", known.is_approver ? { class: "" } : {}),
    );
  }
  return { title: "Sign in", draw };
}
