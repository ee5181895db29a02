// Every page. A path's `*` is an id, which the page is given. `menu` puts it in the header, for those who `may`.

import { approvalsPage } from "./pages/approvals.js";
import { overviewPage } from "./pages/overview.js";
import { policyPage } from "./pages/policy.js";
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
  { path: "/policy", page: policyPage, menu: "Policy" },
];
