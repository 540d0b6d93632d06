// A key is any bytes. It arrives as {key} if it is UTF-8, and else as {keyBytes} in base64.

const invisible = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\ufffd]/u;
const escapes = { '"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": " " };
const head = 160;
const tail = 16;

const hex = (char, width) => char.codePointAt(0).toString(16).padStart(width, "0");
const escapeByte = (byte) => (byte < " " || byte > "~" ? `\\x${hex(byte, 2)}` : byte);

function escapeChar(char) {
  if (char < "\x80") return escapeByte(char);
  if (!invisible.test(char)) return char;
  return char.length > 1 ? `\\U${hex(char, 8)}` : `\\u${hex(char, 4)}`;
}

const quote = (text, escape) => `"${Array.from(text, (char) => escapes[char] ?? escape(char)).join("")}"`;

/**
 * Spells a key as it is if it reads as one plain word, and else quoted in Go
 * syntax, as the command line does. No two keys share a spelling.
 */
export function spell({ key, keyBytes }) {
  if (keyBytes) return quote(atob(keyBytes), escapeByte);
  return key === "" || key.startsWith('"') || invisible.test(key) ? quote(key, escapeChar) : key;
}

/** Cuts a long spelling in two, keeping the end, where keys tend to differ. */
export function ends(spelling) {
  const chars = [...spelling];
  return chars.length <= 2 * tail ? [spelling] : [chars.slice(0, Math.min(head, chars.length - tail)).join(""), chars.slice(-tail).join("")];
}

/** The fields that name one key in a request that takes a list of them. */
export const asList = ({ key, keyBytes }) => (keyBytes ? { keysBytes: [keyBytes] } : { keys: [key] });
