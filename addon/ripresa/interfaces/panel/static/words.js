// Texts, times and sizes in the reader's language.

const LANGUAGES = ["en", "it", "es"];
const TEXTS = await (await fetch(new URL("texts.json", import.meta.url))).json();
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

let column = 0;
let locale = "en";
let shared = {};
let engineAheadMs = 0;

/** `fromEngine` are the texts that notifications use too, so that both say the same. */
export function speak(language, fromEngine = {}) {
  const index = LANGUAGES.indexOf(language.toLowerCase().split(/[-_]/)[0]);
  column = Math.max(index, 0);
  // The browser knows the region, and so whether the clock has 24 hours.
  locale = navigator.languages.find((tag) => tag.startsWith(LANGUAGES[column])) ?? LANGUAGES[column];
  shared = fromEngine;
  document.documentElement.lang = LANGUAGES[column];
}

export const hasText = (key) => Object.hasOwn(TEXTS, key) || Object.hasOwn(shared, key);

export function t(key, values = {}) {
  const text = TEXTS[key]?.[column] ?? shared[key] ?? key;
  return text.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? "");
}

/** For a word that a later release may add: `tOr("kind.", "delay")`. */
export const tOr = (prefix, word) => (hasText(prefix + word) ? t(prefix + word) : word);

export function setEngineTime(now) {
  engineAheadMs = Date.parse(now) - Date.now();
}

export const number = (value) => value.toLocaleString(locale);

/** With the date, unless it is today. */
export function time(moment) {
  const date = new Date(moment);
  const isToday = date.toDateString() === new Date(Date.now() + engineAheadMs).toDateString();
  return date.toLocaleString(locale, { timeStyle: "medium", dateStyle: isToday ? undefined : "medium" });
}

export function duration(seconds) {
  let left = Math.abs(seconds) < 10 ? Math.round(Math.abs(seconds) * 10) / 10 : Math.round(Math.abs(seconds));
  const first = UNITS.findIndex(([, size]) => left >= size || size === 1);
  const parts = UNITS.slice(first, first + 2).map(([unit, size]) => {
    const amount = size === 1 ? left : Math.floor(left / size);
    left -= amount * size;
    return [amount, amount.toLocaleString(locale, { style: "unit", unit, unitDisplay: "short" })];
  });
  return parts.filter(([amount], place) => amount || !place).map(([, text]) => text).join(" ");
}

export function relative(moment) {
  const seconds = (Date.parse(moment) - Date.now() - engineAheadMs) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size * 1.5 || size === 1);
  return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(Math.round(seconds / size), unit);
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  const amount = (bytes / 1000 ** power).toLocaleString(locale, { maximumFractionDigits: 1 });
  return `${amount} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
