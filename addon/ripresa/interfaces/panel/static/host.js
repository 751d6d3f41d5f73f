// Follows the theme and the language of the Home Assistant page around us, or else the browser's.

const BORROWED = {
  "--page": "--primary-background-color",
  "--card": "--card-background-color",
  "--text": "--primary-text-color",
  "--line": "--divider-color",
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
// Null unless we are in a frame of a page with our own origin.
const host = window.frameElement?.ownerDocument.documentElement;

export const hostLanguage = () => host?.lang || navigator.language;

function isDark(colour) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 1, 1);
  const [red, green, blue] = pen.getImageData(0, 0, 1, 1).data;
  return 0.3 * red + 0.59 * green + 0.11 * blue < 128;
}

function applyTheme() {
  const root = document.documentElement;
  const theirs = (name) => (host ? getComputedStyle(host).getPropertyValue(name).trim() : "");
  const text = theirs(BORROWED["--text"]);
  root.dataset.theme = (text ? !isDark(text) : prefersDark.matches) ? "dark" : "light";
  for (const [ours, name] of Object.entries(BORROWED)) root.style.setProperty(ours, theirs(name));
}

export function followTheme() {
  applyTheme();
  prefersDark.addEventListener("change", applyTheme);
  if (host) new MutationObserver(applyTheme).observe(host, { attributeFilter: ["style"] });
}
