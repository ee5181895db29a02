// The admin API, as a signed-in browser uses it.

import { queryString } from "./links.js";

const TIMEOUT_SECONDS = 10;

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A double would round an id of 17 digits or more. */
function keepLongIntegers(_key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

function parsed(text) {
  try {
    return JSON.parse(text, keepLongIntegers);
  } catch {
    return null;
  }
}

async function exchange(path, options) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TIMEOUT_SECONDS * 1000);
  try {
    const response = await fetch(`/api${path}`, { ...options, signal: timeout.signal });
    return [response, await response.text()];
  } catch {
    const silence = `The proxy did not answer within ${TIMEOUT_SECONDS} seconds.`;
    throw new ApiError(0, timeout.signal.aborted ? silence : "The proxy cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
}

async function ask(path, options) {
  const [response, text] = await exchange(path, options);
  const body = parsed(text);
  if (response.ok && body) return body;
  const foreign = `Something between you and the proxy answered in its place, with status ${response.status}.`;
  throw new ApiError(response.status, body?.error?.message ?? foreign);
}

export const get = (path, query = {}) => ask(path + queryString(query));

export function send(method, path, body = {}) {
  const headers = { "content-type": "application/json", "x-checkrein-console": localStorage.getItem("proof") ?? "" };
  return ask(path, { method, headers, body: JSON.stringify(body) });
}

export const post = (path, body) => send("POST", path, body);
