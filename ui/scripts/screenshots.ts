// Uses the real program as an owner would, and saves every view, large and small, in target/screenshots.
// With GTK_THEME=Adwaita:dark they are dark.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { App, TARGET } from "../tests/window/app";
import { named } from "../tests/window/page";
import { until } from "../tests/window/until";

const SIZES = { small: [720, 520], large: [1180, 840] } as const;
const folder = join(TARGET, "screenshots", process.env.GTK_THEME ? "dark" : "light");
mkdirSync(folder, { recursive: true });

const app = new App({
  pool: { reach: 0.2 },
  learning: { rate: 2e-4, processor_share: 1, on_battery: true },
  gate: { block_bytes: 300, held_out_share: 0.2 },
});
const page = await app.start();

async function capture(
  name: string,
  sizes: Record<string, readonly [number, number]> = SIZES,
): Promise<void> {
  for (const [size, [width, height]] of Object.entries(sizes)) {
    await page.browser.setWindowSize(width, height);
    await until("the new size", () => page.browser.execute((wanted) => innerHeight === wanted, height));
    await page.screenshot(join(folder, `${name}-${size}.png`));
  }
}

try {
  await page.sees("Light");
  await capture("first-run");
  await page.click("Another model");
  await capture("first-run-own-model");
  await page.click("Light");
  await page.click(["Use this model", "Download and use"]);
  await page.sees("Add your notes");
  await capture("first-run-notes");
  await page.click("Start chatting");
  for (const view of ["Chat", "Folders", "Learning", "Memory"]) {
    await page.go(view);
    await capture(`empty-${view}`);
  }

  await page.turn("Remember what I say", true);
  await page.go("Folders");
  writeFileSync(join(app.notes, "Seed catalogue.pdf"), "%PDF-1.7 and nothing more");
  await page.submit("Folder path", app.notes);
  await page.sees(/Watching.*7 files/s);
  await page.click("7 files");
  await capture("Folders");

  const chats = [
    ["Write a Python function that adds two numbers."],
    ["My sister Ines lives in Porto. I am allergic to walnuts."],
    ["Where is the stopcock?"],
    ["How long do I bake the sourdough?"],
    ["When did I plant the garlic?", "How often do I feed the tomatoes?", "Where did I buy my wheelbarrow?"],
  ];
  for (const [index, messages] of chats.entries()) {
    await page.click("New chat");
    for (const message of messages) await page.ask(message);
    await capture(`Chat-${index}`);
  }
  await page.click("Garlic.md");
  await capture("source");
  await page.click("Close");

  await page.go("Learning");
  await page.sees("Snapshot 1");
  await page.sees("Resting", named("Activity"));
  await page.submit("Start of a sentence", "Warm at last, so I");
  await page.has(2, "output");
  for (const view of ["Learning", "Memory", "Settings"]) {
    await page.go(view);
    await capture(view, { ...SIZES, whole: [1180, 1900] });
  }
  await page.click("Start from nothing");
  await page.click("Use this model");
  await page.sees(/Start from nothing\s+In use/);
  await page.click("New chat");
  await page.ask("When did I plant the garlic?");
  await capture("byte-trunk");
} finally {
  await app.keepScreenshot("last");
  await app.remove();
}
