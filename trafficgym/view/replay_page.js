// The page: its views, which share one camera and one clock, the chart and the controls.
const byId = (id) => document.getElementById(id);
const RUN_COLOURS = ["#1f63b4", "#d9661f", "#2a8c4a", "#8a4fb0"];
const LIGHT_NAMES = ["r", "y", "s", "g", "G"];
const camera = { x: 0, y: 0, scale: 1 };
const player = { frame: 0, isPlaying: false, vehicle: null, signal: null, isStale: true, isMapStale: true };
const map = document.createElement("canvas").getContext("2d");

function addView(run, index) {
  const box = byId("views").appendChild(document.createElement("div"));
  box.className = "view";
  const [canvas, title, details] = ["canvas", "h2", "pre"].map((tag) => box.appendChild(document.createElement(tag)));
  title.textContent = run.name;
  title.style.color = RUN_COLOURS[index % RUN_COLOURS.length];
  const view = { run, canvas, details, context: canvas.getContext("2d"), colour: title.style.color };
  listen(view);
  return view;
}

function pointOf(view, event) {
  const { left, top, width, height } = view.canvas.getBoundingClientRect();
  return {
    x: camera.x + (event.clientX - left - width / 2) / camera.scale,
    y: camera.y - (event.clientY - top - height / 2) / camera.scale,
  };
}

function moveCamera(changes) {
  Object.assign(camera, changes);
  player.isStale = player.isMapStale = true;
}

function listen(view) {
  let grabbed = null, travel = 0;
  view.canvas.onpointerdown = (event) => {
    [grabbed, travel] = [pointOf(view, event), 0];
    view.canvas.setPointerCapture(event.pointerId);
  };
  view.canvas.onpointermove = (event) => {
    if (!grabbed) return;
    const now = pointOf(view, event), [dx, dy] = [grabbed.x - now.x, grabbed.y - now.y];
    travel += Math.hypot(dx, dy) * camera.scale;
    moveCamera({ x: camera.x + dx, y: camera.y + dy });
  };
  view.canvas.onpointerup = (event) => {
    if (travel < 4) choose(view.run, pointOf(view, event));
    grabbed = null;
  };
  view.canvas.onwheel = (event) => {
    event.preventDefault();
    const at = pointOf(view, event), scale = Math.min(Math.max(camera.scale * Math.exp(-event.deltaY / 400), 0.005), 80);
    const keep = camera.scale / scale;
    moveCamera({ scale, x: at.x + (camera.x - at.x) * keep, y: at.y + (camera.y - at.y) * keep });
  };
}

function choose(run, point) {
  const apart = (x, y) => Math.hypot(x - point.x, y - point.y);
  let nearest = Math.max(3, 6 / camera.scale);
  player.vehicle = player.signal = null;
  run.ids.forEach((id, v) => {
    const car = vehicleAt(run, v, player.frame);
    if (car && apart(car.x, car.y) < nearest) [nearest, player.vehicle] = [apart(car.x, car.y), id];
  });
  nearest = Math.max(30, 12 / camera.scale);
  for (const signal of player.vehicle === null ? data.signals : []) {
    if (apart(...signal.at) < nearest) [nearest, player.signal] = [apart(...signal.at), signal];
  }
  player.isStale = true;
}

function describe(run, chosen) {
  const { signal } = player, frame = Math.ceil(player.frame);
  if (signal) {
    const stateAt = (f) => Array.from(run.colours.subarray(f * data.links + signal.first, f * data.links + signal.first + signal.links), (c) => LIGHT_NAMES[c]).join("");
    let since = frame;
    while (since > 0 && stateAt(since - 1) === stateAt(frame)) since--;
    return `signal ${signal.id}\nshows ${stateAt(frame)}\nfor ${((frame - since) * data.period).toFixed(0)} s`;
  }
  if (player.vehicle === null) return "";
  const car = chosen >= 0 && vehicleAt(run, chosen, player.frame);
  if (!car) return `vehicle ${player.vehicle}\nis not on the road`;
  const age = (player.frame - run.firstFrames[chosen]) * data.period;
  return `vehicle ${player.vehicle}\non ${data.segments[car.segment]}\n${(car.speed * 3.6).toFixed(0)} km/h, ${run.lengths[chosen]} m long, seen for ${age.toFixed(0)} s`;
}

function fitCanvas(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.max(1, Math.round(size * devicePixelRatio)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

function drawChart(views) {
  const canvas = byId("chart"), context = canvas.getContext("2d"), [width, height] = [canvas.clientWidth, canvas.clientHeight];
  fitCanvas(canvas);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  const most = Math.max(1, ...views.map(({ run }) => run.waiting.reduce((a, b) => Math.max(a, b), 0)));
  const x = (frame) => (frame / Math.max(data.frames - 1, 1)) * width, stride = Math.ceil(data.frames / width);
  context.font = "12px system-ui, sans-serif";
  context.fillStyle = css(data.style.ink);
  let label = `Waiting vehicles (up to ${most})`, left = 8;
  context.fillText(label, left, 14);
  context.fillRect(x(player.frame) - 0.5, 0, 1, height);
  for (const { run, colour } of views) {
    context.beginPath();
    for (let f = 0; f < data.frames; f += stride) context.lineTo(x(f), height - 2 - (run.waiting[f] / most) * (height - 22));
    context.strokeStyle = context.fillStyle = colour;
    context.stroke();
    left += context.measureText(label).width + 16;
    context.fillText((label = `${run.name}: ${run.waiting[Math.round(player.frame)]}`), left, 14);
  }
}

function draw(views) {
  views.forEach((view) => fitCanvas(view.canvas));
  if (player.isMapStale) {
    Object.assign(map.canvas, { width: views[0].canvas.width, height: views[0].canvas.height });
    drawMap(map, camera);
  }
  for (const { context, run, details } of views) {
    const chosen = player.vehicle === null ? -1 : run.ids.indexOf(player.vehicle);
    context.resetTransform();
    context.drawImage(map.canvas, 0, 0);
    drawTraffic(context, camera, run, player.frame, chosen);
    details.textContent = describe(run, chosen);
  }
  drawChart(views);
  const seconds = Math.floor(data.start + player.frame * data.period);
  byId("clock").textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  byId("scrub").value = player.frame;
  byId("play").textContent = player.isPlaying ? "Pause" : "Play";
  player.isStale = player.isMapStale = false;
}

function seek(frame) {
  player.frame = Math.min(Math.max(frame, 0), data.frames - 1);
  player.isPlaying &&= player.frame < data.frames - 1;
  player.isStale = true;
}

async function start() {
  await Promise.all(data.runs.map(unpack));
  const views = data.runs.map(addView), { canvas } = views[0];
  const fit = () => moveCamera({ x: 0, y: 0, scale: 0.94 * Math.min(canvas.clientWidth / (data.extent[0] + 20), canvas.clientHeight / (data.extent[1] + 20)) });
  byId("scrub").max = data.frames - 1;
  byId("scrub").oninput = (event) => seek(Number(event.target.value));
  byId("chart").onclick = (event) => seek((event.offsetX / event.target.clientWidth) * (data.frames - 1));
  byId("play").onclick = () => {
    player.isPlaying = !player.isPlaying;
    seek(player.frame < data.frames - 1 ? player.frame : 0);
  };
  byId("fit").onclick = fit;
  onresize = () => moveCamera({});
  fit();
  if (data.signals.length === 1) moveCamera({ x: data.signals[0].at[0], y: data.signals[0].at[1], scale: canvas.clientHeight / 200 });
  let before = performance.now();
  (function tick() {
    const now = performance.now();
    if (player.isPlaying) seek(player.frame + ((now - before) / 1000 / data.period) * byId("speed").value);
    before = now;
    if (player.isStale) draw(views);
    requestAnimationFrame(tick);
  })();
  return views;
}

const ready = start();
