// Addresses within the console. Whatever chooses what a page shows is in its address.

/** Empty values are left out. */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const link = (path, query = {}) => `#${path}${queryString(query)}`;
export const runLink = (id, query) => link(`/runs/${encodeURIComponent(id)}`, query);
export const sessionLink = (id) => link(`/sessions/${encodeURIComponent(id)}`);
export const approvalLink = (id) => link(`/approvals/${encodeURIComponent(id)}`);
export const keyLink = (name) => link(`/keys/${encodeURIComponent(name)}`);
export const revisionLink = (revision) => link(`/revisions/${encodeURIComponent(revision)}`);

export function address() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** This page, with some of its query changed. A list starts again from its first page. */
export function linkWith(changes) {
  const { path, query } = address();
  return link(path, { ...query, cursor: "", ...changes });
}
