// Who is signed in, and what they may do.

import { get, post } from "./api.js";

export const session = {
  me: null, // { name, role, team, may }
  isSignedOut: false, // Until the proxy has answered, neither is known.
  problem: "", // Why a sign-in link did not work.
  end() {
    // Loading the document anew leaves nothing of this person's data for the next one.
    if (this.me) location.reload();
    this.isSignedOut = true;
  },
};

export const may = (action) => session.me?.may.includes(action) ?? false;

export async function checkSession() {
  session.me = await get("/me");
}

export async function signIn(credentials) {
  localStorage.setItem("proof", (await post("/sign-in", credentials)).proof);
  Object.assign(session, { me: null, isSignedOut: false, problem: "" });
}

export async function signOut() {
  await post("/sign-out");
  localStorage.removeItem("proof");
  session.end();
}

/** Signs in with the code in the address, if there is one, and takes it out of the history. */
export async function useSignInLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (!code) return;
  history.replaceState(null, "", "#/");
  await signIn({ code }).catch((error) => Object.assign(session, { problem: error.message }));
}
