const POWERS: Record<string, number> = { n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE]i)|([numkMGTPE]?))$/;

/** The value of a Kubernetes Quantity, such as `1500m`, `4k` or `1.5Gi`; NaN for anything else. */
export function parseQuantity(quantity: string | number): number {
  const [, digits, exponent, binary, decimal = ''] = QUANTITY.exec(String(quantity).trim()) ?? [];
  const scale = binary ? 1024 ** (BINARY.indexOf(binary) + 1) : 1;
  // Read as one number, since 0.001 has no exact form to multiply by.
  const value = Number(`${digits}e${exponent ?? POWERS[decimal]}`) * scale;
  return Number.isFinite(value) ? value : Number.NaN;
}
