// Aircraft symbols by emitter category, nose up, about 18 pixels long.

const mirrored = (half) => [...half, ...half.slice(1, -1).reverse().map(([x, y]) => [-x, y])];
const scaled = (shape, size) => shape.map(([x, y]) => [x * size, y * size]);
const star = (corners, radiusAt) =>
  Array.from({ length: corners }, (_, k) => [Math.sin, Math.cos].map((part) => part((2 * Math.PI * k) / corners) * radiusAt(k)));

export const DART = [[0, -9], [6, 7], [-6, 7]];
const AIRLINER = mirrored([[0, -9], [1.2, -7.4], [1.3, -2.6], [9, 2.2], [9, 3.8], [1.3, 1.6], [1, 6], [3.4, 7.8], [3.4, 9], [0, 8.1]]);
const LIGHT = mirrored([[0, -6.5], [1.2, -5.6], [1.3, -3.6], [8, -3.2], [8, -0.8], [1.2, -0.4], [0.6, 4.6], [3, 5], [3, 6.6], [0, 6.8]]);
const GLIDER = mirrored([[0, -5.5], [0.9, -4], [1, -2.4], [11, -1.8], [11, -0.8], [0.8, -0.2], [0.5, 5], [2.6, 5.2], [2.6, 6.2], [0, 6.3]]);
const HELICOPTER = mirrored([
  [0, -6], [1.7, -5.2], [2.1, -3.8], [6, -7.6], [6.9, -6.7], [2.5, -2.2], [2.5, -0.8], [6.9, 3.7], [6, 4.6], [1.9, 0.7],
  [0.7, 2.6], [0.6, 7], [2.3, 7.2], [2.3, 8.4], [0, 8.6],
]);
const DRONE = star(16, (k) => [2, 5.5, 7, 5.5][k % 4]);
const BALLOON = star(12, () => 4.5);

const BY_CATEGORY = new Map(Object.entries({
  A1: LIGHT, A2: scaled(AIRLINER, 0.85), A5: scaled(AIRLINER, 1.2), A7: HELICOPTER,
  B1: GLIDER, B2: BALLOON, B3: scaled(BALLOON, 0.7), B4: scaled(LIGHT, 0.85), B6: DRONE,
}));

export const shapeOf = ({ category }) => BY_CATEGORY.get(category) ?? AIRLINER;

export function fillShape(pen, shape, { px, py, heading }, size) {
  const [sin, cos] = [Math.sin(heading) * size, Math.cos(heading) * size];
  pen.beginPath();
  for (const [x, y] of shape) pen.lineTo(px + x * cos - y * sin, py + x * sin + y * cos);
  pen.fill();
}
