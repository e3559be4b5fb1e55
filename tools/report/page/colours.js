import {typeText} from './formats.js';

const TYPE_COLOURS = {
  float32: 'orange',
  float16: 'blue',
  bfloat16: 'teal',
  int8: 'green',
  float64: 'purple'
};
const DEVICE_COLOURS = {
  cuda: 'green',
  cpu: 'blue',
  reference: 'orange',
  dla: 'purple'
};

export function typeColour(dtype) {
  return `var(--${TYPE_COLOURS[dtype] ?? 'grey'})`;
}

export function deviceColour(device) {
  return `var(--${DEVICE_COLOURS[device.split(':')[0]] ?? 'grey'})`;
}

export function typeKey(dtypes) {
  return [...new Set(dtypes)].map((dtype) => [typeText(dtype), typeColour(dtype)]);
}

export function deviceKey(devices) {
  return [...new Set(devices)].map((device) => [device, deviceColour(device)]);
}
