import { Action } from "../parts/action.js";
import { field, input } from "../parts/forms.js";
import { h } from "../shell/dom.js";
import { session, signIn } from "../shell/session.js";

export function signInPage() {
  const signingIn = new Action();
  const draw = () =>
    h(
      "form.card.sign-in",
      { onsubmit: signingIn.onsubmit("Sign in", signIn) },
      h("h1", "Sign in"),
      h(
        "p.muted",
        "Run ",
        h("code", "checkrein console"),
        " for a link that signs you in, or give the admin's or an approver's token.",
      ),
      field("Token", input("token", "", { type: "password", required: true })),
      h("p", signingIn.problem() || (session.problem && h("span.problem", { role: "alert" }, session.problem))),
      signingIn.submitButton("Sign in"),
    );
  return { title: "Sign in", draw };
}
