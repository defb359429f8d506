import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import type { SnapshotView, Status } from "../../src/api/generated";
import { sharedApp } from "./fixture";
import { named, type Page } from "./page";
import { becomes } from "./until";

const app = sharedApp();
let page: Page;
beforeAll(async () => void (page = await app.start()));

const served = async () => (await page.invoke<Status>("status")).snapshot;

/** Objects are named by their content, so their names and HEAD stand for all the weights. */
function weights() {
  const folder = join(app.home, "weights");
  return [readFileSync(join(folder, "HEAD"), "utf8"), readdirSync(folder, { recursive: true }).sort()];
}

test("the first run offers the models, and says why another cannot be used", async () => {
  await page.sees("Nothing leaves this computer");
  await page.sees(/Standard.*of memory.*Light.*of memory/s);
  await page.isAccessible();
  await page.click("Another model");
  await page.submit("Hugging Face name", join(app.folder, "no-such-model"));
  await page.sees("no-such-model", "[role=alert]");
});

test("a model is chosen, and both opt-ins start off", async () => {
  await page.click("Light");
  await page.click(["Use this model", "Download and use"]);
  await page.sees("Add your notes");
  expect(await page.isOn("Remember what I say")).toBe(false);
  expect(await page.isOn("Learn from my chats")).toBe(false);
  await page.isAccessible();
  await page.click("Start chatting");
  // Until the folder is indexed, so that all of it goes into one snapshot however slow that is.
  await page.turn("Learning", false);
});

test("a folder is added, and its files are listed with their states", async () => {
  writeFileSync(join(app.notes, "broken.pdf"), "%PDF-1.7 and nothing more");
  await page.go("Folders");
  await page.sees("No folders yet");
  await page.submit("Folder path", join(app.folder, "Nodes"));
  await page.sees("does not exist", "[role=alert]");
  await page.submit("Folder path", app.notes);
  await page.sees(/Watching.*7 files/s, named("Notes"));
  await page.click("7 files");
  await page.sees(/broken\.pdf\s+\S.*\s+Skipped/, named("Files"));
  await page.sees(/Garden\/Garlic\.md\s+\d+ passages?\s+Indexed/, named("Files"));
  await page.isAccessible();
});

test("an answer cites its note, and the citation opens the passage and then the file", async () => {
  await page.go("Chat");
  await page.ask("When did I plant the garlic?");
  await page.click("Garlic.md", named("Sources"));
  await page.sees("I planted the garlic on 14 October", "dialog");
  await page.isAccessible();
  await page.click("Open file");
  await becomes("the opened file", () => app.opened(), join(app.notes, "Garden/Garlic.md"));
});

test("a snapshot appears with its gain, its drift and the rate", async () => {
  await page.go("Learning");
  await page.sees("Nothing learned yet", named("In use"));
  await page.turn("Learning", true);
  await page.sees(/gain \S+ ± \S+ · drift \S+ ± \S+ · rate \de-\d/, named("Snapshot 1"));
  await page.sees("Resting", named("Activity"));
  await page.sees("Expected more", named("See it in your own words"));
  await page.has(2, `${named("Gain and drift")} circle`);
  await page.has((await page.invoke<Status>("status")).experts, `${named("Experts")} li`);
  await page.click("Read", named("Snapshot 1"));
  await page.sees("Garlic.md", named("Snapshot 1"));
  await page.isAccessible();
});

test("two snapshots continue one sentence, and answer one question", async () => {
  await page.submit("Start of a sentence", "Note to self:");
  await page.sees(/Note to self:.*Note to self:/s, "output");
  await page.fill("Start of a sentence", "When did I plant the garlic?");
  await page.click("Answer");
  await page.has(2, "output .prose:has(*)");
});

test("a snapshot is named and pinned", async () => {
  await page.click("Pin", named("Snapshot 1"));
  await page.has(1, `${named("Snapshot 1")} [aria-pressed=true]`);
  await page.click("Name this snapshot", named("Snapshot 1"));
  await page.submit("Name", "Spring", "dialog");
  await page.sees("Spring", named("History"));
  expect((await page.invoke<SnapshotView[]>("snapshots"))[1]).toMatchObject({ name: "Spring", pinned: true });
});

test("one click rolls back, and another undoes that", async () => {
  await page.turn("Learning", false);
  const learned = (await page.invoke<SnapshotView[]>("snapshots")).find(({ current }) => current);
  await page.click("Roll back", named("In use"));
  await page.sees("Rolled back", named("History"));
  expect(await served()).toBe(learned?.parent);
  await page.click("Undo", named("Notices"));
  await page.sees("Spring", named("In use"));
  expect(await served()).toBe(learned?.id);
});

test("what was rolled back is set aside, until Read now", async () => {
  await page.click("Roll back", named("In use"));
  await page.sees("leaves out 7 files", named("Set aside"));
  await page.turn("Learning", true);
  await page.click("Read now");
  await page.sees("Snapshot 2", named("In use"));
  await page.has(0, named("Set aside"));
  await page.sees("Resting", named("Activity"));
});

test("with learning off, a new note is found and no weights change", async () => {
  await page.turn("Learning", false);
  await page.sees("Paused", named("Activity"));
  const before = weights();
  writeFileSync(join(app.notes, "Bicycle.md"), "# Bicycle\n\nThe code for my bicycle lock is 4172.\n");
  await page.go("Folders");
  await page.sees(/Watching.*8 files/s, named("Notes"));
  await page.click("New chat");
  await page.ask("What is the code for my bicycle lock?");
  await page.sees("Bicycle.md", named("Sources"));
  expect(weights()).toEqual(before);
});

test("a harmful candidate is listed with the gate's reason, and is never served", async () => {
  const before = weights();
  await page.go("Learning");
  await page.invoke("learn", { request: { paths: [join(app.notes, "House")], rate: 0.5 } });
  await page.sees(/Rejected by the gate.*rate 5e-1/s, named("Rejected"));
  expect(weights()).toEqual(before);
});

test("a learned file that is deleted is offered for forgetting", async () => {
  rmSync(join(app.notes, "House/Boiler.md"));
  await page.click("Forget Boiler.md", named("Deleted, but still learned"));
  await page.sees("2 snapshots (1 pinned) will be erased", "dialog");
  await page.click("Cancel", "dialog");
});

test("a byte trunk's reply is coloured by rows, and the earlier model returns as it was left", async () => {
  const before = await served();
  await page.go("Settings");
  await page.click("Start from nothing");
  await page.click("Use this model");
  await page.sees(/Start from nothing\s+In use/);
  await page.click("New chat");
  await page.ask("Hello there");
  await page.sees(/\d rows?/, `${named("Perennial")} figcaption`);
  await page.go("Settings");
  await page.click("Light");
  await page.click("Use this model");
  await page.sees(/Light\s+In use/);
  await page.sees("When did I plant the garlic?", named("Chats"));
  expect(await served()).toBe(before);
});

test("forgetting a folder says what it costs, and erases its snapshots", async () => {
  await page.go("Folders");
  await page.click("Remove folder and unlearn it");
  await page.sees("2 snapshots (1 pinned) will be erased", "dialog");
  await page.sees(/These replies quote it.*in “When did I plant the garlic\?”/s, "dialog");
  await page.click("Forget", "dialog");
  await page.sees("Forgot Notes");
  expect((await page.invoke<SnapshotView[]>("snapshots")).filter(({ parent }) => parent)).toEqual([]);
});

test("a forgotten folder is listed, and can be let back in", async () => {
  await page.sees(app.notes, named("Forgotten"));
  await page.isAccessible();
  await page.click("Let back in: Notes");
  await becomes("the forgotten paths", () => page.invoke<string[]>("list_forgotten_paths"), []);
});
