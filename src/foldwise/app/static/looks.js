// Samples' pixels, fetched ahead of need and kept for a while.

import { ask, get } from "./server.js";

const KEPT_LOOKS = 8;
const KEPT_PLANES = 48;
const looks = new Map();

function remembered(kept, most, key, make) {
  const found = kept.get(key) ?? make().catch((error) => (kept.delete(key), Promise.reject(error)));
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
      layer.plane = (axis, at) => remembered(planes, KEPT_PLANES, `${axis}/${at}`, () => fetchPlane(row, layer, axis, at));
    }
    await Promise.all(look.layers.flatMap((it) => (look.volume ? [0, 1, 2] : [0]).map((axis) => it.plane(axis, it.centre[axis]))));
    return look;
  });

async function fetchPlane(row, layer, axis, at) {
  const bytes = await (await ask(`plane/${row}/${layer.member}/${layer.layer}/${axis}/${at}`)).arrayBuffer();
  const [height, width] = layer.shape.filter((_, it) => it !== axis);
  const values = new (layer.deep ? Float32Array : Uint8Array)(bytes, 0, height * width * layer.colours);
  return { at, height, width, values, mask: bytes.byteLength > values.byteLength ? new Uint8Array(bytes, values.byteLength) : null };
}
