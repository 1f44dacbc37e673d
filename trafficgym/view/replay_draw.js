// Unpacks the recordings, and draws one moment of one of them.
const data = JSON.parse(document.getElementById("data").textContent);
const css = (rgb) => `rgb(${rgb.map(Math.round).join(",")})`;
const SHADES = 24;
const SMALLEST = 1.1; // px, as in frames.py

async function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function sums(text) {
  const bytes = await inflate(text), n = bytes.length / 4, values = new Int32Array(n);
  for (let i = 0, total = 0; i < n; i++) {
    const step = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    values[i] = total = (total + ((step >>> 1) ^ -(step & 1))) | 0;
  }
  return values;
}

async function unpack(run) {
  for (const name of ["x", "y", "heading", "speed", "segment"]) run[name] = await sums(run[name]);
  run.colours = await inflate(run.colours);
  const { people } = run;
  if (people) [people.x, people.y, people.isWaiting] = await Promise.all([sums(people.x), sums(people.y), inflate(people.isWaiting)]);
  for (const tracks of people ? [run, people] : [run]) {
    let total = 0;
    tracks.firstSamples = tracks.counts.map((count) => (total += count) - count);
  }
}

// The samples of track t before and after a fractional frame, or null if it has none then.
function samplesAt(tracks, t, frame) {
  const age = frame - tracks.firstFrames[t];
  if (age < 0 || age > tracks.counts[t] - 1) return null;
  const i = tracks.firstSamples[t] + Math.floor(age), share = age % 1, j = share ? i + 1 : i;
  return { i, j, share, between: (values) => values[i] + share * (values[j] - values[i]) };
}

function peopleAt({ people }, frame) {
  const found = [];
  for (let t = 0; t < people?.counts.length; t++) {
    const at = samplesAt(people, t, frame);
    if (at) found.push({ x: at.between(people.x) * data.grain, y: at.between(people.y) * data.grain, isWaiting: people.isWaiting[at.j] });
  }
  return found;
}

// Where vehicle v is at a fractional frame, or null if it is not on the road.
function vehicleAt(run, v, frame) {
  const at = samplesAt(run, v, frame);
  if (!at) return null;
  const { i, j, share, between } = at;
  const turn = ((run.heading[j] - run.heading[i] + 540) % 360) - 180;
  const heading = ((run.heading[i] + share * turn) * Math.PI) / 180;
  const cos = Math.cos(heading), sin = Math.sin(heading), half = run.lengths[v] / 2;
  const x = between(run.x) * data.grain - cos * half, y = between(run.y) * data.grain - sin * half;
  return { x, y, cos, sin, speed: between(run.speed) / 10, segment: run.segment[i] };
}

function trace(path, numbers, from = 0) {
  path.moveTo(numbers[from], numbers[from + 1]);
  for (let i = from + 2; i < numbers.length; i += 2) path.lineTo(numbers[i], numbers[i + 1]);
  return path;
}

const surfaces = new Map();
for (const stroke of data.surface) surfaces.set(stroke[0], trace(surfaces.get(stroke[0]) ?? new Path2D(), stroke, 1));
const [dividers, edges, stripes, stops] = [data.dividers, data.edges, data.stripes, data.stops].map((lines) => lines.reduce((path, line) => trace(path, line), new Path2D()));
const shades = Array.from({ length: SHADES }, (_, shade) => {
  const at = (shade / (SHADES - 1)) * (data.style.speeds.length - 1), low = Math.floor(at);
  const [a, b] = [data.style.speeds[low], data.style.speeds[Math.ceil(at)]];
  return css(a.map((value, channel) => value + (at - low) * (b[channel] - value)));
});

function aim(context, camera) {
  const { width, height } = context.canvas, scale = camera.scale * devicePixelRatio;
  context.setTransform(scale, 0, 0, -scale, width / 2 - camera.x * scale, height / 2 + camera.y * scale);
}

function drawMap(context, camera) {
  context.resetTransform();
  context.fillStyle = css(data.style.ground);
  context.fillRect(0, 0, context.canvas.width, context.canvas.height);
  aim(context, camera);
  context.lineCap = context.lineJoin = "round";
  context.strokeStyle = css(data.style.asphalt);
  for (const [width, path] of surfaces) {
    context.lineWidth = Math.max(width + 0.4, (2 * SMALLEST) / camera.scale);
    context.stroke(path);
  }
  if (camera.scale < 1) return;
  context.strokeStyle = "#fff";
  context.lineWidth = Math.max(data.style.marking, 0.7 / camera.scale);
  context.stroke(edges);
  context.setLineDash([2.7, 3.3]);
  context.stroke(dividers);
  context.setLineDash([]);
  context.lineWidth *= 2;
  context.strokeStyle = css(data.style.stop);
  context.stroke(stops);
  context.lineWidth = data.style.stripe;
  context.strokeStyle = "#fff";
  context.stroke(stripes);
}

function outline(path, car, length, width) {
  const [ax, ay, bx, by] = [car.cos * length, car.sin * length, -car.sin * width, car.cos * width];
  const { x, y } = car;
  return trace(path, [x + ax + bx, y + ay + by, x + ax - bx, y + ay - by, x - ax - bx, y - ay - by, x - ax + bx, y - ay + by, x + ax + bx, y + ay + by]);
}

function drawTraffic(context, camera, run, frame, chosen) {
  aim(context, camera);
  const lights = data.style.lights.map(() => new Path2D()), first = Math.ceil(frame) * data.links;
  for (const arrow of data.arrows) trace(lights[run.colours[first + arrow[0]]], arrow, 1);
  context.lineCap = "round";
  context.lineWidth = Math.max(0.8, 1.2 / camera.scale);
  lights.forEach((path, colour) => {
    context.strokeStyle = css(data.style.lights[colour]);
    context.stroke(path);
  });
  const bodies = shades.map(() => new Path2D()), least = SMALLEST / camera.scale;
  for (let v = 0; v < run.ids.length; v++) {
    const car = vehicleAt(run, v, frame);
    if (!car) continue;
    const shade = Math.round(Math.min(car.speed / data.topSpeed, 1) * (SHADES - 1));
    outline(bodies[shade], car, Math.max(run.lengths[v] / 2, least), Math.max(run.widths[v] / 2, least));
  }
  bodies.forEach((path, shade) => {
    context.fillStyle = shades[shade];
    context.fill(path);
  });
  for (const { x, y, isWaiting } of peopleAt(run, frame)) {
    context.fillStyle = css(data.style.people[isWaiting ? 0 : 1]);
    context.beginPath();
    context.arc(x, y, Math.max(data.style.person, 1.5 * least), 0, 2 * Math.PI);
    context.fill();
  }
  const car = chosen >= 0 && vehicleAt(run, chosen, frame);
  if (car) {
    context.strokeStyle = "#000";
    context.lineWidth = 2 / camera.scale;
    context.stroke(outline(new Path2D(), car, run.lengths[chosen] / 2 + 4 * least, run.widths[chosen] / 2 + 4 * least));
  }
}
