// A key is any bytes. It arrives as {key} if it is UTF-8, and else as {keyBytes} in base64.

const invisible = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\ufffd]/u;
const escapes = { '"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": " " };
const head = 160;
const tail = 14;
const short = 20;

const hex = (char, width) => char.codePointAt(0).toString(16).padStart(width, "0");
const escapeByte = (byte) => (byte < " " || byte > "~" ? `\\x${hex(byte, 2)}` : byte);

function escapeChar(char) {
  if (char < "\x80") return escapeByte(char);
  if (!invisible.test(char)) return char;
  return char.length > 1 ? `\\U${hex(char, 8)}` : `\\u${hex(char, 4)}`;
}

const quote = (text, escape) => `"${Array.from(text, (char) => escapes[char] ?? escape(char)).join("")}"`;

export const quoted = ({ key, keyBytes }) => (keyBytes ? quote(atob(keyBytes), escapeByte) : quote(key, escapeChar));

/**
 * Spells a key as it is if it reads as one plain word, and else quoted in Go
 * syntax, as the command line does. No two keys share a spelling.
 */
export function spell({ key, keyBytes }) {
  return keyBytes || key === "" || key.startsWith('"') || invisible.test(key) ? quoted({ key, keyBytes }) : key;
}

const quotation = /^"((?:[^"\\]|\\(?:[abfnrtv"\\]|x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}))*)"$/;
const piece = /\\(?:x..|[0-3]..|u.{4}|U.{8}|.)|[^\\]+/g;
const controls = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

const utf8 = (text) => [...new TextEncoder().encode(text)];

function bytesOf(text) {
  if (text[0] !== "\\") return utf8(text);
  const [kind, number] = [text[1], parseInt(text.slice(2), 16)];
  if (kind === "x") return [number];
  if (kind === "u" || kind === "U") return utf8(String.fromCodePoint(number));
  return text.length > 2 ? [parseInt(text.slice(1), 8)] : utf8(controls[kind] ?? kind);
}

/** Undoes spell, so that a key can be pasted as the page or the command line shows it. Other text is the key itself. */
export function parseKey(text) {
  const inner = quotation.exec(text.trim())?.[1];
  if (inner === undefined) return { key: text };
  const bytes = Uint8Array.from((inner.match(piece) ?? []).flatMap(bytesOf));
  try {
    return { key: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes) };
  } catch {
    return { keyBytes: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
  }
}

/** Cuts a long spelling in two, so that its middle can give way: keys tend to differ at the end. */
export function ends(spelling) {
  const chars = [...spelling];
  return chars.length <= short ? [spelling] : [chars.slice(0, Math.min(head, chars.length - tail)).join(""), chars.slice(-tail).join("")];
}

export const abridge = (spelling) => ([...spelling].length > head + tail ? ends(spelling).join("…") : spelling);

/** The fields that name one key in a request that takes a list of them. */
export const asList = ({ key, keyBytes }, list = "keys") => (keyBytes ? { [`${list}Bytes`]: [keyBytes] } : { [list]: [key] });
