const GROUPED = /^[1-9]\d{0,2}([,.\s'’])\d{3}(\1\d{3})*$/;
const DECIMAL = /^-?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;

/**
 * Reads a number as people type it, or returns `undefined`. "10,000" and "10.000" are ten thousand where the value
 * is an integer. Elsewhere "10,000" is ambiguous, and is refused.
 */
export function parseNumber(typed: string, isInteger: boolean): number | undefined {
  const text = typed.trim();
  if (GROUPED.test(text)) {
    if (isInteger) return Number(text.replace(/\D/g, ""));
    if (text.includes(",")) return undefined;
  }
  const value = DECIMAL.test(text) ? Number(text.replace(",", ".")) : NaN;
  return (isInteger ? Number.isInteger(value) : Number.isFinite(value)) ? value : undefined;
}
