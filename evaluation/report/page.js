"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const ink = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const percent = (x) => `${(100 * x).toFixed(1)}%`;
const fixed = (digits) => (x) => x.toFixed(digits);
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

const FIGURES = [
  ["success", "success", percent],
  ["clean success", "clean_success", percent],
  ["SPL", "spl", fixed(3)],
  ["SCT", "sct", fixed(3)],
  ["contacts per km", "contacts_per_km", fixed(1)],
  ["seconds", "mean_seconds", fixed(1)],
  ["least gap, m", "mean_least_gap", fixed(2)],
];
if (typeof data.scores?.mean_least_person_gap === "number") {
  FIGURES.push(
    ["touched someone", "touched_person", percent],
    ["drove into someone", "drove_into_person", percent],
    ["least gap to people, m", "mean_least_person_gap", fixed(2)],
    ["seconds near people", "mean_seconds_near_person", fixed(1)],
  );
}

/** Strings among the children become text, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function picture(source) {
  const image = element("img", { src: source });
  await image.decode();
  return image;
}

function stroke(pen, points, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round", lineCap: "round" });
  pen.beginPath();
  for (const [x, y] of points) if (y !== null && y !== undefined) pen.lineTo(x, y);
  pen.stroke();
}

function dot(pen, [x, y], radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** `lines` maps the name of an ink to points (x, y). */
function chart(canvas, lines, cursor) {
  const pen = canvas.getContext("2d");
  const all = Object.values(lines).flat().filter(([, y]) => Number.isFinite(y));
  const [right, top] = [0, 1].map((axis) => Math.max(1e-9, ...all.map((point) => point[axis])));
  const place = ([x, y]) => [92 + (x / right) * (canvas.width - 107), 12 + (1 - y / top) * (canvas.height - 44)];
  pen.reset();
  Object.assign(pen, { font: "19px system-ui", fillStyle: "#5a5f6b", textAlign: "right", textBaseline: "middle" });
  for (const share of [0, 0.5, 1]) {
    stroke(pen, [place([0, share * top]), place([right, share * top])], "#e6e8ec", 1.5);
    pen.fillText(short(share * top), 84, place([0, share * top])[1]);
    if (share) pen.fillText(short(share * right), place([share * right, 0])[0], canvas.height - 14);
  }
  for (const [name, points] of Object.entries(lines)) {
    const known = points.filter(([, y]) => Number.isFinite(y)).map(place);
    stroke(pen, known, ink(name), 3);
    if (known.length) dot(pen, known.at(-1), 4, ink(name));
  }
  if (cursor !== undefined) stroke(pen, [place([cursor, 0]), place([cursor, top])], "#1c1e24", 1.5);
}

/** Draw a floor plan so that `box` (x, y, width, height) fills the canvas. Leaves the pen in metres, with y up. */
function floorPlan(canvas, floor, [x, y, width, height]) {
  const pen = canvas.getContext("2d");
  const scale = Math.min(canvas.width / width, canvas.height / height);
  const [left, bottom, across, up] = floor.plan.box;
  pen.reset();
  pen.setTransform(scale, 0, 0, scale, canvas.width / 2 - scale * (x + width / 2), canvas.height / 2 + scale * (y + height / 2));
  pen.drawImage(floor.image, left, -bottom - up, across, up);
  pen.scale(1, -1);
  return [pen, 1 / scale];
}

function verdict(episode) {
  const [success, clean] = episode.rank;
  return clean ? "driven" : success ? "touched" : "bad";
}

function showScores(scores) {
  const span = (row, key, form) => (row.intervals[key] ?? []).map(form).join(" to ");
  const value = (row, key, form) => (row[key] === null ? "-" : form(row[key]));
  $("setup").textContent = `${scores.episodes} episodes by the ${scores.protocol} protocol; robot ${scores.robot}; ` +
    `${scores.simulator} simulator; ${scores.conditions} conditions; seed ${scores.seed}. Intervals are of 95%.`;
  for (const [label, key, form] of FIGURES) {
    const parts = [element("small", {}, label), element("b", {}, value(scores, key, form)), element("small", {}, span(scores, key, form))];
    $("headlines").append(element("div", {}, ...parts));
  }
  $("table").append(element("tr", {}, ...["scene", "episodes", ...FIGURES.map(([label]) => label)].map((text) => element("th", {}, text))));
  for (const row of scores.scenes) {
    const cells = FIGURES.map(([, key, form]) => element("td", { title: span(row, key, form) }, value(row, key, form)));
    $("table").append(element("tr", {}, element("td", {}, row.scene), element("td", {}, `${row.episodes}`), ...cells));
  }
  $("scenes").hidden = false;
}

function showTraining(history) {
  const curves = [
    ["Success, with validation in grey", { driven: (s) => s.success_rate, expert: (s) => s.validation?.success }],
    ["Episodes with contact", { touched: (s) => s.contact_rate }],
    ...Object.keys(history.at(-1).loss ?? {}).map((name) => [`Loss: ${name}`, { driven: (s) => s.loss?.[name] }]),
    ["Trajectories/hour", { driven: (s) => s.recent_trajectories_per_hour }],
    ["Steps in a trajectory", { driven: (s) => s.recent_trajectory_steps }],
  ];
  for (const [caption, readers] of curves) {
    const canvas = element("canvas", { width: 540, height: 280 });
    const lines = Object.entries(readers).map(([name, read]) => [name, history.map((s) => [s.labelled_steps, read(s)])]);
    chart(canvas, Object.fromEntries(lines));
    $("curves").append(element("figure", {}, element("figcaption", {}, caption), canvas));
  }
  $("training").hidden = false;
}

function showFloor(floor) {
  const [, , across, up] = floor.plan.box;
  const [routes, losses] = [0, 1].map(() => element("canvas", { width: 700, height: Math.min(1000, (700 * up) / across) }));
  let [pen, pixel] = floorPlan(routes, floor, floor.plan.box);
  for (const episode of floor.episodes) stroke(pen, episode.expert, ink("expert"), pixel);
  for (const episode of floor.episodes.toReversed()) {
    const [kind, fine] = [verdict(episode), verdict(episode) === "driven"];
    pen.globalAlpha = fine ? 0.45 : 1;
    stroke(pen, episode.route, ink(kind), (fine ? 1.6 : 3) * pixel);
    dot(pen, episode.goal, (fine ? 3 : 6) * pixel, ink(kind));
  }
  [pen] = floorPlan(losses, floor, floor.plan.box);
  pen.fillStyle = ink("bad");
  for (const [x, y, seconds] of floor.episodes.flatMap((episode) => episode.lost)) {
    pen.globalAlpha = 1 - Math.exp(-seconds / 8);
    pen.fillRect(x - 0.25, y - 0.25, 0.5, 0.5);
  }
  $("floors").append(element("figure", {}, element("figcaption", {}, floor.scene), element("div", { className: "pair" }, routes, losses)));
}

/** Each person with their last three seconds, and the robot's own tracks with where it expects them to go. */
function drawPeople(pen, pixel, replay, index) {
  const recent = replay.people.slice(Math.max(0, index - Math.round(3 / replay.period)), index + 1).flat();
  for (const [x, y, number] of replay.people[index]) {
    stroke(pen, recent.filter((person) => person[2] === number), "#c9b8e8", 2 * pixel);
    dot(pen, [x, y], data.person, "#b39ddb");
  }
  for (const line of replay.forecasts[index]) {
    stroke(pen, line, "#5e35b1", 2 * pixel);
    dot(pen, line[0], 3 * pixel, "#5e35b1");
  }
}

function showFrame({ floor, episode }, index) {
  const replay = episode.replay;
  const count = replay.poses.length;
  for (const name of ["colour", "depth"]) {
    const [film, canvas] = [replay.films[name], $(name)];
    canvas.style.visibility = film ? "" : "hidden";
    const height = film?.height / count;
    if (film) canvas.getContext("2d").drawImage(film, 0, index * height, film.width, height, 0, 0, canvas.width, canvas.height);
  }

  const points = [...episode.route, ...episode.expert];
  const [[left, right], [bottom, top]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...points.map((p) => p[axis]))));
  const [pen, pixel] = floorPlan($("map"), floor, [left - 2, bottom - 2, right - left + 4, top - bottom + 4]);
  const [x, y, yaw] = replay.poses[index];
  stroke(pen, episode.expert, ink("expert"), 3 * pixel);
  stroke(pen, replay.poses.slice(0, index + 1), ink("driven"), 3 * pixel);
  dot(pen, episode.goal, 9 * pixel, ink("good"));
  drawPeople(pen, pixel, replay, index);
  const scores = replay.scores[index];
  const [lowest, highest] = [Math.min(...scores), Math.max(...scores)];
  replay.candidates[index].forEach((path, k) => {
    const merit = highest > lowest ? (scores[k] - lowest) / (highest - lowest) : 1;
    stroke(pen, [[x, y], ...path], `hsl(${145 * merit} 75% 45%)`, 3 * pixel);
  });
  stroke(pen, [[x, y], ...replay.chosen[index]], "#1c1e24", 4 * pixel);
  const [along, across, margin] = data.body;
  pen.translate(x, y);
  pen.rotate(yaw);
  pen.fillStyle = ink("driven");
  pen.beginPath();
  pen.roundRect(-along - margin, -across - margin, 2 * (along + margin), 2 * (across + margin), margin);
  pen.fill();
  stroke(pen, [[0, 0], [along + margin, 0]], "white", 3 * pixel);

  const overTime = (values) => values.map((value, k) => [k * replay.period, value]);
  chart($("distance"), { expert: overTime(replay.remaining), driven: overTime(replay.estimate) }, index * replay.period);
  $("clock").value = `${(index * replay.period).toFixed(1)} s`;
}

function showReplays(replays) {
  const WORDS = { driven: "clean", touched: "arrived after contact", bad: "failed" };
  for (const { floor, episode } of replays) {
    const text = `${WORDS[verdict(episode)]}: ${floor.scene}, episode ${episode.number}, ${episode.seconds.toFixed(0)} s`;
    $("episode").append(element("option", {}, text));
  }
  const chosen = () => replays[$("episode").selectedIndex];
  const draw = () => showFrame(chosen(), $("time").valueAsNumber);
  let timer = null;
  $("time").oninput = draw;
  $("episode").onchange = () => {
    Object.assign($("time"), { max: chosen().episode.replay.poses.length - 1, value: 0 });
    draw();
  };
  $("play").onclick = () => {
    const advance = () => {
      $("time").value = ($("time").valueAsNumber + 1) % (Number($("time").max) + 1);
      draw();
    };
    timer = timer ? clearInterval(timer) : setInterval(advance, 120);
    $("play").textContent = timer ? "Pause" : "Play";
  };
  $("replays").hidden = false;
  $("episode").onchange();
}

async function main() {
  document.title = $("title").textContent = data.title;
  if (data.scores) showScores(data.scores);
  if (data.history.length) showTraining(data.history);
  const replays = [];
  for (const floor of data.floors) {
    floor.image = await picture(floor.plan.picture);
    showFloor(floor);
    for (const episode of floor.episodes.filter(({ replay }) => replay)) {
      const { colour, depth } = episode.replay;
      episode.replay.films = { colour: await picture(colour), depth: depth && (await picture(depth)) };
      replays.push({ floor, episode });
    }
  }
  const merit = ({ episode }) => episode.rank.reduce((sum, part) => sum + part);
  if (replays.length) showReplays(replays.sort((a, b) => merit(a) - merit(b)));
  document.body.dataset.ready = "";
}

main();
