// How far an approval has come. The proxy gives the words.

import { badge } from "../../parts/layout.js";

const TONES = { waiting: "ask", unattended: "simulate", approved: "teal", delivered: "allow", rejected: "deny" };

export const toneOf = ({ stage }) => TONES[stage] ?? "plain";
export const stageBadge = (progress) => badge(toneOf(progress), progress.label);
export const isUndecided = ({ stage }) => stage === "waiting" || stage === "unattended";
