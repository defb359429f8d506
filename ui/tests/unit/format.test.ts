import { expect, test } from "vitest";
import { baseName, bytes, day, rate, signed, timeLeft, unwrapped } from "../../src/lib/format";

test("sizes", () => {
  expect([0, 999, 999_600, 726e6, 3425e6].map(bytes)).toEqual([
    "0 bytes",
    "999 bytes",
    "1 MB",
    "726 MB",
    "3.4 GB",
  ]);
});

test("time left", () => {
  expect([5, 61, 600, 7000].map(timeLeft)).toEqual([
    "less than a minute left",
    "about 1 minute left",
    "about 10 minutes left",
    "about 2 hours left",
  ]);
});

test("days turn at local midnight", () => {
  const now = new Date(2026, 2, 9, 0, 5);
  expect(day(new Date(2026, 2, 9, 0, 1).toISOString(), now)).toBe("Today");
  expect(day(new Date(2026, 2, 8, 23, 59).toISOString(), now)).toBe("Yesterday");
  expect(day(new Date(2026, 2, 7, 23, 59).toISOString(), now)).toContain("2026");
});

test("names come from paths of any system", () => {
  expect(["/a/b/", "C:\\Notes\\会议.docx", "/"].map(baseName)).toEqual(["b", "会议.docx", "/"]);
});

test("losses and rates", () => {
  expect([0.0123, -0.002, -0.00001].map(signed)).toEqual(["+0.0123", "−0.0020", "0.0000"]);
  expect([2e-4, 1.25e-4, 1e-3].map(rate)).toEqual(["2e-4", "1.25e-4", "1e-3"]);
});

test("a wrapped paragraph is joined, and lists, code and short lines are not", () => {
  const long = "word ".repeat(16).trim();
  expect(unwrapped(`${long}\n${long}\nend`)).toBe(`${long} ${long} end`);
  for (const kept of [`${long}\n- item`, `${long}\n\nNext`, `    ${long}\nreturn`, "Roses\nViolets"])
    expect(unwrapped(kept)).toBe(kept);
});
