// Turns planes into pictures the size of the cube.
const tones = Uint8Array.from({ length: 4096 }, (_, step) => 255 * (step / 4095) ** (1 / cube.gamma) + 0.5);

function pictureOf(fill) {
  const image = new ImageData(cube.columns, cube.rows);
  fill(image.data);
  const canvas = Object.assign(document.createElement("canvas"), { width: cube.columns, height: cube.rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function stretched(channels) {
  return pictureOf((pixels) => {
    pixels.fill(255);
    channels.forEach(({ values, range: [low, high] }, channel) => {
      const gain = 4095 / (high - low);
      for (let i = 0; i < values.length; i++) {
        pixels[4 * i + channel] = tones[Math.min(4095, Math.max(0, (values[i] - low) * gain)) | 0];
      }
    });
  });
}

async function bandsPicture(layer, bands) {
  const read = async (band) => ({ values: await readPlane(layer.planes[band]), range: cube.ranges[band] });
  return stretched(await Promise.all(bands.map(read)));
}

async function trueColourPicture(layer) {
  const channels = [];
  for (const shares of cube.trueColour) {
    const values = new Float32Array(cube.rows * cube.columns);
    let high = 0;
    for (const [band, share] of shares.entries()) {
      if (!share) continue;
      const plane = await readPlane(layer.planes[band]);
      for (let i = 0; i < values.length; i++) values[i] += share * plane[i];
      high += share * cube.ranges[band][1];
    }
    channels.push({ values, range: [0, high] });
  }
  return stretched(channels);
}

async function indexPicture(layer, first, second) {
  const [a, b] = await Promise.all([first, second].map((band) => readPlane(layer.planes[band])));
  const [blue, green] = [[33, 102, 172], [26, 152, 80]];
  return pictureOf((pixels) => {
    pixels.fill(255);
    for (let i = 0; i < a.length; i++) {
      const index = (a[i] - b[i]) / (a[i] + b[i]);
      const end = index < 0 ? blue : green;
      const strength = Math.min(1, Math.abs(index));
      for (let c = 0; c < 3; c++) pixels[4 * i + c] = 247 + strength * (end[c] - 247);
    }
  });
}

async function rawPicture() {
  const channel = { values: await readPlane(cube.raw.plane), range: cube.raw.range };
  return stretched([channel, channel, channel]);
}

async function maskPicture() {
  const masked = await readPlane(cube.mask.plane);
  return pictureOf((pixels) => masked.forEach((value, i) => value > 0.5 && pixels.set([255, 0, 200, 170], 4 * i)));
}
