// Every page. A path's `*` is an id, which the page is given. `menu` puts it in the header, for those who `may`.

import { approvalPage } from "./pages/approval.js";
import { approvalsPage } from "./pages/approvals.js";
import { auditPage } from "./pages/audit.js";
import { keyPage } from "./pages/key.js";
import { keysPage } from "./pages/keys.js";
import { overviewPage } from "./pages/overview.js";
import { policyPage } from "./pages/policy.js";
import { revisionPage } from "./pages/revision.js";
import { runPage } from "./pages/run/page.js";
import { runsPage } from "./pages/runs.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { spendPage } from "./pages/spend.js";

export const ROUTES = [
  { path: "/", page: overviewPage, menu: "Overview" },
  { path: "/runs", page: runsPage, menu: "Runs" },
  { path: "/runs/*", page: runPage },
  { path: "/sessions", page: sessionsPage, menu: "Sessions" },
  { path: "/sessions/*", page: sessionPage },
  { path: "/spend", page: spendPage, menu: "Spend" },
  { path: "/approvals", page: approvalsPage, menu: "Approvals" },
  { path: "/approvals/*", page: approvalPage },
  { path: "/policy", page: policyPage, menu: "Policy" },
  { path: "/revisions/*", page: revisionPage },
  { path: "/keys", page: keysPage, menu: "Keys", may: "keys" },
  { path: "/keys/*", page: keyPage },
  { path: "/audit", page: auditPage, menu: "Audit", may: "audit" },
];
