// A form for a flow's `fields`. The engine has the last word on what fits.

import { h } from "./dom.js";
import { asText } from "./parts.js";
import { t } from "./words.js";

const TEXT_TYPES = { date: "date", time: "time", datetime: "datetime-local" };
const TEXTUAL = ["text", "entity", "area", "device", "floor", "label", "icon", "template"];

const selectorOf = (field) => Object.entries(field.selector ?? {})[0] ?? [null, {}];

function control(name, field) {
  const [kind, options] = selectorOf(field);
  const common = { name, required: Boolean(field.required) && field.default === undefined };
  const value = field.default == null ? null : asText(field.default);
  if (kind === "boolean") return h("input", { name, type: "checkbox", checked: field.default === true });
  if (kind === "select" && !options.custom_value) {
    const defaults = [field.default].flat().map(String);
    const option = (one) => {
      const own = String(one?.value ?? one);
      return h("option", { value: own, selected: defaults.includes(own) }, String(one?.label ?? own));
    };
    return h("select", { ...common, multiple: Boolean(options.multiple) }, value === null && !options.multiple && h("option"), options.options.map(option));
  }
  if (kind === "number") return h("input", { ...common, type: "number", value, min: options.min, max: options.max, step: "any" });
  const placeholder = field.example == null ? kind === "duration" && "00:05:00" : asText(field.example);
  if (options.multiline || kind === "object") return h("textarea", { ...common, rows: 3, placeholder }, value);
  return h("input", { ...common, type: TEXT_TYPES[kind] ?? "text", value, placeholder, step: kind in TEXT_TYPES && "any" });
}

export function fieldControls(fields) {
  const labelled = ([name, field]) => {
    const unit = selectorOf(field)[1].unit_of_measurement;
    return h("label.field", { key: name, class: selectorOf(field)[0] === "boolean" && "check" },
      h("span", String(field.name ?? name), unit && ` (${unit})`),
      control(name, field),
      field.description && h("small.muted", String(field.description)));
  };
  const entries = Object.entries(fields);
  const isAdvanced = ([, field]) => field.advanced && !field.required;
  return [
    entries.filter((entry) => !isAdvanced(entry)).map(labelled),
    entries.some(isAdvanced) && h("details", h("summary", t("advanced")), entries.filter(isAdvanced).map(labelled)),
  ];
}

function read(element, field) {
  const [kind, options] = selectorOf(field);
  if (element.type === "checkbox") return element.checked;
  if (element.multiple) return [...element.selectedOptions].map((option) => option.value);
  const text = element.value;
  if (text === "") return undefined;
  const isText = kind ? TEXTUAL.includes(kind) || kind === "select" : typeof field.default === "string";
  if (isText && !options.multiple) return text;
  try {
    const value = JSON.parse(text);
    // "1.10" with no selector is more likely a version than a number.
    return !kind && typeof value === "number" && String(value) !== text ? text : value;
  } catch {
    return options.multiple ? text.split(",").map((item) => item.trim()) : text;
  }
}

export function readInput(form, fields) {
  const elements = [...form.querySelectorAll("[name]")];
  return Object.fromEntries(elements.map((element) => [element.name, read(element, fields[element.name])]));
}
