// The chosen points: their plot, their list and their CSV.
const POINT_COLOURS = ["#e4572e", "#2e86de", "#17a768", "#e0a100", "#a55eea", "#00b3c4", "#e84393", "#8d6e63"];
const PLOT = { left: 46, right: 322, top: 8, bottom: 168 };
const points = [];
const placeOf = (point) => `row ${point.row * cube.step}, column ${point.column * cube.step}`;
const brief = (value) => String(Number(value.toPrecision(4)));

function ticks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function addToPlot(tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  element("plot").append(shape);
}

// The first layer is drawn solid, and a second one dashed.
function drawSpectra(layerCount) {
  const axis = cube.order.map((band) => cube.wavelengths?.[band] ?? band);
  const shown = points.flatMap((point) => point.spectra.slice(0, layerCount).flat()).filter(Number.isFinite);
  const [first, last] = [axis[0], Math.max(axis.at(-1), axis[0] + 1)];
  const low = Math.min(0, ...shown);
  const high = 1.05 * Math.max(0, ...(shown.length ? shown : cube.ranges.map((range) => range[1]))) || 1;
  const x = (value) => PLOT.left + ((value - first) / (last - first)) * (PLOT.right - PLOT.left);
  const y = (value) => PLOT.bottom - ((value - low) / (high - low)) * (PLOT.bottom - PLOT.top);
  element("plot").replaceChildren();
  for (const tick of ticks(low, high)) {
    addToPlot("line", { x1: PLOT.left, x2: PLOT.right, y1: y(tick), y2: y(tick) });
    addToPlot("text", { x: PLOT.left - 5, y: y(tick) + 4, "text-anchor": "end" }, brief(tick));
  }
  for (const tick of ticks(first, last)) addToPlot("text", { x: x(tick), y: 182, "text-anchor": "middle" }, brief(tick));
  addToPlot("text", { x: 184, y: 197, "text-anchor": "middle" }, cube.wavelengths ? "Wavelength (nm)" : "Band");
  for (const point of points) {
    point.spectra.slice(0, layerCount).forEach((spectrum, layer) => {
      const corners = cube.order.flatMap((band, i) => (Number.isFinite(spectrum[band]) ? [x(axis[i]), y(spectrum[band])] : []));
      addToPlot("polyline", { points: corners.join(" "), stroke: point.colour, "stroke-dasharray": layer ? "4 3" : "none" });
    });
  }
}

function listPoints(changed) {
  element("points").replaceChildren(...points.map((point) => {
    const button = Object.assign(document.createElement("button"), { textContent: `${placeOf(point)} ×`, title: "Remove" });
    button.style.borderLeftColor = point.colour;
    button.onclick = () => { points.splice(points.indexOf(point), 1); changed(); };
    return button;
  }));
  element("save").disabled = element("clear").disabled = !points.length;
}

async function addPoint(row, column) {
  const spectra = await Promise.all(cube.layers.map((layer) => readSpectrum(layer, row, column)));
  const unused = POINT_COLOURS.find((colour) => points.every((point) => point.colour !== colour));
  points.push({ row, column, spectra, colour: unused ?? POINT_COLOURS[points.length % POINT_COLOURS.length] });
}

function saveSpectra() {
  // A spreadsheet would run a name that starts like a formula.
  const text = (cell) => `"${(/^[=+\-@\t\r]/.test(cell) ? "'" : "") + cell.replaceAll('"', '""')}"`;
  const named = (point, layer) => placeOf(point) + (cube.layers.length > 1 ? `, ${layer.name}` : "");
  const headings = ["band", "nm", ...points.flatMap((point) => cube.layers.map((layer) => named(point, layer)))];
  const rows = cube.order.map((band) => [
    text(cube.labels[band]),
    cube.wavelengths?.[band] ?? "",
    ...points.flatMap((point) => point.spectra.map((spectrum) => Number(spectrum[band].toPrecision(9)))),
  ]);
  const file = new Blob([[headings.map(text), ...rows].map((row) => `${row.join(",")}\r\n`).join("")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "spectra.csv" }).click();
}
