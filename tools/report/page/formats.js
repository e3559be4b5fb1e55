const SHORT_TYPES = {
  float32: 'FP32',
  float16: 'FP16',
  bfloat16: 'BF16',
  float64: 'FP64'
};

export function typeText(dtype) {
  return SHORT_TYPES[dtype] ?? dtype.toUpperCase();
}

export function dimsText(dims) {
  return dims.length ? dims.join('×') : 'scalar';
}

export function numberText(value) {
  if (!value) return '–';
  if (value === Infinity) return '∞';
  if (value >= 1e6 || value < 1e-3) return errorText(value);
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

/** JSON has no infinity, and gives null for it. */
export function errorText(error) {
  return error === null ? '∞' : error === 0 ? '0' : error.toExponential(1).replace('e+', 'e');
}

export function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function shareText(share) {
  return (100 * share).toFixed(1) + '%';
}

export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** PyTorch spells a module again in its child's name, as in /features/features.4/conv/conv.0/Conv. */
export function briefName(name) {
  const parts = name.split('/');
  return parts.filter((part, i) => part && !parts[i + 1]?.startsWith(part + '.')).join('/');
}

/** Exporters put what tells names apart at their end. */
export function lastCharacters(text, most) {
  const characters = [...text];
  return characters.length <= most ? text : '…' + characters.slice(1 - most).join('');
}
