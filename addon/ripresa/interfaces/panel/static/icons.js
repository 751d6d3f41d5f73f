// Line icons on a grid of 24.

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PATHS = {
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6 6l12 12M18 6L6 18",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  clock: `${RING}M12 7v5l3 2`,
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c1-8 15-8 16 0",
  send: "M4 12L20 4l-5 16-3-7zM12 13l8-9",
  home: "M3 11l9-8 9 8M6 9v11h12V9",
  branch: "M12 3v7l-6 5v6M12 10l6 5v6",
  loop: "M19 12a7 7 0 1 1-3-5.7M17 2v5h-5",
  split: "M6 4v16M12 4v16M18 4v16",
  braces: "M9 4C5 4 9 12 4 12c5 0 1 8 5 8M15 4c4 0 0 8 5 8-5 0-1 8-5 8",
  file: "M6 3h8l5 5v13H6zM13 3v6h6",
  spark: "M12 3l2 7 7 2-7 2-2 7-2-7-7-2 7-2z",
  eye: "M2 12c5-9 15-9 20 0-5 9-15 9-20 0zM12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  play: "M8 5l11 7-11 7z",
  pause: "M9 5v14M15 5v14",
  stop: "M7 7h10v10H7z",
  power: "M12 3v9M7 6.5a8 8 0 1 0 10 0",
  question: "M8.5 8.5a3.5 3.5 0 1 1 5 3.2c-1 .5-1.5 1.3-1.5 2.8M12 19v.1",
  arrow: "M4 12h15M13 6l6 6-6 6",
  dot: "M12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [make("svg"), make("path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name] ?? PATHS.dot);
  svg.append(path);
  return svg;
}
