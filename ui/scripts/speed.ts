// Prints how quickly the window starts, what it costs when idle, and how evenly it draws under load. Linux only.
// With the argument `rest` or `load`, it measures only that half.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { LearningStatus } from "../src/api/generated";
import { App, QUICK } from "../tests/window/app";
import { named, type Page } from "../tests/window/page";
import { processesIn } from "../tests/window/processes";
import { until } from "../tests/window/until";

const TICKS_PER_SECOND = 100;
const IDLE_SECONDS = 10;
const app = new App();

/** The program and the web view's processes. */
const processes = () => processesIn(app.processGroup).filter(({ name }) => !/driver|Drive/.test(name));

/** From the start of the process until the message box has the focus. */
async function startUp(): Promise<Page> {
  const page = await app.start();
  const mark = () =>
    performance.getEntriesByName("interactive").map(({ startTime }) => performance.timeOrigin + startTime)[0];
  const interactive = await until("the message box", () => page.browser.execute(mark));
  const booted = Date.now() - 1000 * parseFloat(readFileSync("/proc/uptime", "utf8"));
  const started = Math.min(
    ...processes().map(({ fields }) => booted + (1000 * (fields[19] ?? 0)) / TICKS_PER_SECOND),
  );
  console.log(`start: ${Math.round(interactive - started)} ms`);
  return page;
}

async function idle(label: string): Promise<void> {
  const ticks = () => processes().reduce((sum, { fields }) => sum + (fields[11] ?? 0) + (fields[12] ?? 0), 0);
  // The scroll bar takes a few seconds to fade.
  await sleep(6000);
  const before = ticks();
  await sleep(1000 * IDLE_SECONDS);
  console.log(`idle, ${label}: ${(100 * (ticks() - before)) / TICKS_PER_SECOND / IDLE_SECONDS}% of one core`);
}

/** Runs `step` in the page once a frame, and reports the time between frames. */
async function frames(page: Page, label: string, step: string): Promise<void> {
  const script = `const [done] = arguments, times = [];
    requestAnimationFrame(function frame() {
      if (times.push(performance.now()) > 120) return done(times.slice(1).map((time, index) => time - times[index]));
      ${step};
      requestAnimationFrame(frame);
    });`;
  const gaps: number[] = await page.browser.executeAsyncScript(script, []);
  const at = (share: number) =>
    Math.round(gaps.sort((a, b) => a - b)[Math.floor(share * gaps.length)] ?? NaN);
  const { activity } = await page.invoke<LearningStatus>("learning_status");
  console.log(
    `${label}: median ${at(0.5)} ms a frame, 95% within ${at(0.95)} ms (the learner is ${activity.kind})`,
  );
}

try {
  app.configure({ ...QUICK, learning: { enabled: false, on_battery: true, settle_seconds: 0 }, pool: {} });
  let page = await app.startWithModel();
  const reply =
    "A reply of ordinary length, with **emphasis** and `code`, that runs to a second line.\n\n- one\n- two";
  await app.importChat(
    "long",
    Array.from({ length: 1000 }, (_, index) => (index % 2 ? reply : `Turn ${index}?`)),
  );
  await page.invoke("watch_folder", { path: app.notes });
  await page.go("Folders");
  await page.sees(/Watching.*7 files/s);
  if (process.argv[2] !== "load") {
    for (let run = 0; run < 3; run++) {
      await app.kill();
      page = await startUp();
    }
    await page.click("Turn 0?", named("Chats"));
    await idle("in a chat");
  }
  if (process.argv[2] !== "rest") {
    await page.turn("Learning", true);
    await page.click("Turn 0?", named("Chats"));
    await page.sees("Learning your writing", named("Activity"));
    await frames(
      page,
      "typing in 1,000 messages",
      `document.execCommand("insertText", false, "ab "[times.length % 3])`,
    );
    await frames(
      page,
      "scrolling 1,000 messages",
      `document.querySelector("main .scroller").scrollTop -= 40`,
    );

    const many = join(app.folder, "Many");
    mkdirSync(many);
    for (let index = 0; index < 10_000; index++)
      writeFileSync(join(many, `${index}.md`), `Note number ${index}.`);
    await page.go("Folders");
    await page.submit("Folder path", many);
    await page.click("10,000 files");
    await page.sees("0.md", named("Files"));
    await frames(
      page,
      "scrolling 10,000 files",
      `document.querySelector('${named("Files")}').scrollTop += 40`,
    );
  }
} finally {
  await app.remove();
}
