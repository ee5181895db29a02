// Finds the characters that could make text look like other text. Each split has them at its odd places.

const INVISIBLE = String.raw`[^\P{C}\n\t]|[\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|[^\P{Zs} ]`;
const EMOJI_STYLE = String.raw`(?<=\p{Extended_Pictographic})\uFE0F`;
const EMOJI_JOINER = String.raw`(?<=\p{Extended_Pictographic}\uFE0F?|\p{Emoji_Modifier})\u200D(?=\p{Extended_Pictographic})`;
// What ordinary writing has: CRLF, other spaces, soft hyphens, joiners, direction marks and isolates, and emoji styles.
const ORDINARY = String.raw`\r\n|[\p{Zs}\u00AD\u061C\u200B-\u200F\u2066-\u2069\uFE0E\uFE0F]`;

const EXACT = new RegExp(`(?=${INVISIBLE})(?!${EMOJI_STYLE}|${EMOJI_JOINER})([^])`, "u");
const PROSE = new RegExp(`(?=${INVISIBLE})(?!${ORDINARY})([^])`, "u");

export const splitExact = (text) => text.split(EXACT);
export const splitProse = (text) => text.split(PROSE);
export const codeOf = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
