// The controls, and panning and zooming.
const MOST_ZOOM = 64;
const canvas = element("screen");
const view = { scale: 1, left: 0, top: 0, fitted: true };
const pictures = { main: null, other: null, mask: null };
const pointers = new Map();
let latestRequest = 0;
let dragged = 0;
let wiping = false;

const chosen = (id) => Number(element(id).value);
const fitScale = () => Math.min(canvas.clientWidth / cube.columns, canvas.clientHeight / cube.rows);
const wipeAt = () => chosen("wipe") * canvas.clientWidth;

function layerPicture(layer) {
  const mode = element("mode").value;
  if (mode === "true") return trueColourPicture(layer);
  if (mode === "index") return indexPicture(layer, chosen("first"), chosen("second"));
  return bandsPicture(layer, mode === "band" ? Array(3).fill(cube.order[chosen("band")]) : ["red", "green", "blue"].map(chosen));
}

async function refresh() {
  const request = ++latestRequest;
  const against = element("against").value;
  document.body.dataset.state = "busy";
  for (const group of document.querySelectorAll("[data-mode]")) group.hidden = group.dataset.mode !== element("mode").value;
  element("band-label").textContent = cube.labels[cube.order[chosen("band")]];
  element("wipe-row").hidden = !against;
  // A dragged slider asks faster than pictures can be made, so only its last position is served.
  await new Promise((resolve) => setTimeout(resolve));
  if (request !== latestRequest) return;
  const [main, other, mask] = await Promise.all([
    layerPicture(cube.layers[0]),
    against && (against === "raw" ? rawPicture() : layerPicture(cube.layers[1])),
    element("mask").checked && maskPicture(),
  ]);
  if (request !== latestRequest) return;
  Object.assign(pictures, { main, other, mask });
  pointsChanged();
  document.body.dataset.state = "ready";
}

function pointsChanged() {
  drawSpectra(element("against").value === "layer" ? 2 : 1);
  listPoints(pointsChanged);
  draw();
}

function draw() {
  const [width, height, ratio] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
  if (view.fitted) {
    view.scale = fitScale();
    view.left = (width - cube.columns * view.scale) / 2;
    view.top = (height - cube.rows * view.scale) / 2;
  }
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.imageSmoothingEnabled = view.scale * ratio < 1.5;
  const place = (picture) => picture && context.drawImage(picture, view.left, view.top, cube.columns * view.scale, cube.rows * view.scale);
  place(pictures.main);
  if (pictures.other) {
    context.save();
    context.beginPath();
    context.rect(wipeAt(), 0, width, height);
    context.clip();
    place(pictures.other);
    context.restore();
    drawWipe(context, height);
  }
  place(pictures.mask);
  for (const point of points) {
    context.beginPath();
    context.arc(view.left + (point.column + 0.5) * view.scale, view.top + (point.row + 0.5) * view.scale, 7, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [["#fff", 5], [point.colour, 3]]) Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}

function drawWipe(context, height) {
  Object.assign(context, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 3, font: "600 13px system-ui, sans-serif" });
  context.fillRect(wipeAt() - 1, 0, 2, height);
  context.fillRect(wipeAt() - 5, height / 2 - 20, 10, 40);
  const sides = [[cube.layers[0].name, "right", -10], [element("against").selectedOptions[0].text, "left", 10]];
  for (const [name, textAlign, gap] of sides) {
    Object.assign(context, { textAlign }).strokeText(name, wipeAt() + gap, 22);
    context.fillText(name, wipeAt() + gap, 22);
  }
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(Math.max(MOST_ZOOM, fitScale()), Math.max(fitScale() / 2, view.scale * factor));
  const change = scale / view.scale;
  Object.assign(view, { scale, left: x - (x - view.left) * change, top: y - (y - view.top) * change, fitted: false });
  draw();
}

function pixelAt({ offsetX, offsetY }) {
  const [row, column] = [offsetY - view.top, offsetX - view.left].map((distance) => Math.floor(distance / view.scale));
  return row >= 0 && row < cube.rows && column >= 0 && column < cube.columns ? { row, column } : null;
}

async function showReadout(pixel) {
  let text = pixel ? placeOf(pixel) : "";
  const mode = element("mode").value;
  if (pixel && (mode === "band" || mode === "index")) {
    const bands = mode === "band" ? [cube.order[chosen("band")]] : ["first", "second"].map(chosen);
    const planes = await Promise.all(bands.map((band) => readPlane(cube.layers[0].planes[band])));
    const [a, b] = planes.map((values) => values[pixel.row * cube.columns + pixel.column]);
    text += `: ${brief(mode === "band" ? a : (a - b) / (a + b))}`;
  }
  element("readout").textContent = text;
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  dragged = pointers.size ? Infinity : 0;
  wiping = Boolean(pictures.other) && Math.abs(event.offsetX - wipeAt()) < 12;
  pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
};

canvas.onpointermove = (event) => {
  showReadout(pixelAt(event));
  if (!pointers.has(event.pointerId)) return;
  const [x, y] = pointers.get(event.pointerId);
  const anchor = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  dragged += Math.hypot(event.offsetX - x, event.offsetY - y);
  if (anchor) {
    const distance = (u, v) => Math.hypot(u - anchor[0], v - anchor[1]) || 1;
    zoom(distance(event.offsetX, event.offsetY) / distance(x, y), ...anchor);
  } else if (wiping) {
    element("wipe").value = event.offsetX / canvas.clientWidth;
  } else {
    Object.assign(view, { left: view.left + event.offsetX - x, top: view.top + event.offsetY - y, fitted: false });
  }
  draw();
};

canvas.onpointerup = async (event) => {
  const pixel = pixelAt(event);
  if (pointers.delete(event.pointerId) && pixel && dragged < 5) {
    await addPoint(pixel.row, pixel.column);
    pointsChanged();
  }
};

canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), event.offsetX, event.offsetY);
}, { passive: false });

function setUp() {
  element("title").textContent = cube.title;
  element("facts").textContent = cube.facts.join(" · ");
  element("precision").textContent = cube.precision;
  for (const select of document.querySelectorAll(".bands")) {
    select.append(...cube.order.map((band) => new Option(cube.labels[band], band)));
  }
  const [long, middle, short] = cube.falseColour;
  const starts = { red: long, green: middle, blue: short, first: long, second: short };
  for (const [id, band] of Object.entries(starts)) element(id).value = band;
  Object.assign(element("band"), { max: cube.order.length - 1, value: cube.order.length >> 1 });
  if (!cube.trueColour) element("mode").options[0].remove();
  if (cube.raw) element("against").add(new Option("raw frame", "raw"));
  if (cube.layers[1]) element("against").add(new Option(cube.layers[1].name, "layer", true, true));
  element("against-row").hidden = element("against").length === 1;
  element("mask").disabled = cube.mask.plane === null;
  element("mask-label").textContent = cube.mask.share
    ? `Mark bad and saturated pixels (${Number((100 * cube.mask.share).toPrecision(2))}%)`
    : "No pixel is masked";
  for (const control of document.querySelectorAll("select, #mask")) control.onchange = refresh;
  element("band").oninput = () => { element("mode").value = "band"; refresh(); };
  element("wipe").oninput = draw;
  element("in").onclick = () => zoom(2);
  element("out").onclick = () => zoom(0.5);
  element("fit").onclick = () => { view.fitted = true; draw(); };
  element("save").onclick = saveSpectra;
  element("clear").onclick = () => { points.length = 0; pointsChanged(); };
  new ResizeObserver(draw).observe(canvas);
  refresh();
}

setUp();
