import { expect, test } from "vitest";
import { parseNumber } from "../../src/settings/number";

test("an integer may have its thousands grouped", () => {
  for (const text of ["10000", "10,000", "10.000", "10 000", "10\u202f000", "10'000", " 1e4 "])
    expect(parseNumber(text, true), text).toBe(10_000);
  expect(parseNumber("1,000,000", true)).toBe(1_000_000);
});

test("a fraction may have a decimal comma", () => {
  expect(["0,5", "0,001", "12.500", "1e-4"].map((text) => parseNumber(text, false))).toEqual([
    0.5, 0.001, 12.5, 1e-4,
  ]);
});

test("anything else is refused", () => {
  for (const text of ["", "10,5", "10,00,0", "4 GB", "0x10"])
    expect(parseNumber(text, true), text).toBeUndefined();
  expect(parseNumber("10,000", false)).toBeUndefined();
});
