import { afterAll, afterEach, beforeEach, expect } from "vitest";
import { App } from "./app";
import { named } from "./page";

/** One program for a file's tests. A failure prints what the window said, and leaves a screenshot in target/window-tests. */
export function sharedApp(): App {
  const app = new App();
  beforeEach(({ onTestFailed, task }) =>
    onTestFailed(async () => {
      console.error(app.log, await app.page?.text());
      await app.keepScreenshot(task.name);
    }),
  );
  afterEach(async () => expect(await app.page?.text(named("Notices"))).not.toContain("internal error"));
  afterAll(() => app.remove());
  return app;
}
