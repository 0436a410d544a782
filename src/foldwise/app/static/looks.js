// Samples' pixels, fetched ahead of need and kept for a while.

import { get, getBytes } from "./server.js";

const KEPT_LOOKS = 8;
const KEPT_PLANES = 48;
const looks = new Map();

function remembered(kept, most, key, make) {
  const found = kept.get(key) ?? make();
  found.catch(() => kept.delete(key));
  kept.delete(key);
  kept.set(key, found);
  if (kept.size > most) kept.delete(kept.keys().next().value);
  return found;
}

/** One page of a sample's images, with the planes that are shown first. */
export const lookAt = (row, page = 0) =>
  remembered(looks, KEPT_LOOKS, `${row}/${page}`, async () => {
    const look = await get(`look/${row}/${page}`);
    for (const layer of look.layers) {
      const planes = new Map();
      layer.volume = look.volume;
      layer.plane = (axis, at) =>
        remembered(planes, KEPT_PLANES, `${axis}/${at}`, () => fetchPlane(row, layer, axis, at));
    }
    await Promise.all(
      look.layers.flatMap((it) => (look.volume ? [0, 1, 2] : [0]).map((axis) => it.plane(axis, it.centre[axis]))),
    );
    return look;
  });

async function fetchPlane(row, layer, axis, at) {
  const bytes = await getBytes(`plane/${row}/${layer.member}/${layer.layer}/${axis}/${at}`);
  const [height, width] = layer.shape.filter((_, it) => it !== axis);
  const values = new (layer.deep ? Float32Array : Uint8Array)(bytes, 0, height * width * layer.colours);
  return {
    at,
    height,
    width,
    values,
    mask: bytes.byteLength > values.byteLength ? new Uint8Array(bytes, values.byteLength) : null,
  };
}

function unpacked({ shape, bytes }) {
  const [all, size] = [Uint8Array.from(atob(bytes), (it) => it.charCodeAt(0)), shape.slice(1).reduce((a, b) => a * b)];
  return Array.from({ length: shape[0] }, (_, at) => ({
    at,
    height: shape[1],
    width: shape[2],
    values: all.subarray(at * size, (at + 1) * size),
  }));
}

/** A heat map's planes across each axis. Each stack opens where its evidence is strongest. */
export function lookOfStacks(stacks, oriented) {
  const layers = stacks.map(({ axis, values, heat }) => {
    const [planes, evidence] = [unpacked(values), unpacked(heat)];
    const peaks = evidence.map((it) => it.values.reduce((a, b) => Math.max(a, b)));
    return {
      stack: axis,
      oriented,
      shape: values.shape,
      colours: values.shape[3],
      window: [0, 255],
      centre: [peaks.indexOf(Math.max(...peaks)), 0, 0],
      axis: 0,
      structures: [],
      plane: async (_, at) => Object.assign(planes[at], { heat: evidence[at] }),
    };
  });
  return { layers, pages: 1, presets: [], hasHeat: true, zoom: zoomOnto(stacks.flatMap((it) => unpacked(it.values))) };
}

/** The model sees a small scan in the middle of a black field. */
function zoomOnto(planes) {
  let reach = 0.05;
  for (const { width, height, values } of planes) {
    const colours = values.length / (width * height);
    for (let at = 0; at < width * height; at++) {
      if (values[at * colours])
        reach = Math.max(
          reach,
          Math.abs((at % width) + 0.5 - width / 2) / width,
          Math.abs(at / width - height / 2) / height,
        );
    }
  }
  return Math.max(1, 0.45 / reach);
}
