import { expect, test } from "vitest";
import { Query } from "../../src/lib/query.svelte";

test("a burst of refreshes costs two requests and ends on the newest value", async () => {
  let [stored, requests] = [0, 0];
  const query = new Query(async () => (requests++, stored));
  const refreshes = Array.from({ length: 50 }, () => (stored++, query.refresh()));
  await Promise.all(refreshes);
  expect([query.value, requests]).toEqual([50, 2]);
});

test("a failure is shown until a later request works", async () => {
  const query = new Query<string>(() => Promise.reject({ code: "busy", message: "the home is in use" }));
  await query.refresh();
  expect(query.problem).toBe("The home is in use");
  await query.replace(async () => "open");
  expect([query.value, query.problem]).toEqual(["open", undefined]);
});
