// Numbers, sizes and times as people read them.

export const count = (n) => (n ?? 0).toLocaleString('en');

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function bytes(n) {
  if (typeof n !== 'number') return '';
  const power = Math.min(5, Math.floor(Math.log2(Math.max(n, 1)) / 10)), value = n / 1024 ** power;
  return `${Number(value.toFixed(value < 100 ? 1 : 0))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}

const units = [['d', 86400], ['h', 3600], ['min', 60], ['s', 1]];

// span gives at most so many of the largest units, as in "3 min 20 s".
export function span(seconds, parts = 2) {
  const first = units.findIndex(([, size]) => seconds >= size);
  if (first < 0) return '<1 s';
  return units.slice(first, first + parts).flatMap(([name, size]) => {
    const whole = Math.floor(seconds / size);
    seconds -= whole * size;
    return whole ? `${whole} ${name}` : [];
  }).join(' ');
}

// utc is the form that logs and certificates share.
export function utc(time) {
  const date = new Date(time ?? NaN);
  return Number.isNaN(date.getTime()) ? '' : `${date.toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
