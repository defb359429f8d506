<script lang="ts">
  import { api, type Verification } from "../api";
  import { session } from "../chat/session.svelte";
  import Alert from "../components/Alert.svelte";
  import Section from "../components/Section.svelte";
  import { confirm } from "../lib/confirm.svelte";
  import { count } from "../lib/format";
  import { announce, attempt } from "../lib/toasts.svelte";
  import { status } from "../shell/state.svelte";
  import SettingRow from "./SettingRow.svelte";

  let working = $state<string>();
  let verification = $state.raw<Verification>();

  async function run(label: string, work: () => Promise<void>) {
    working = label;
    await attempt(work);
    working = undefined;
  }

  async function exportChats() {
    const folder = await api.pick_folder("Export chats and memories to");
    if (!folder) return;
    const { files } = await api.export_chats(folder);
    // Where a name was taken, they are in a new folder inside it.
    announce(`Wrote ${count(files.length, "file")} to ${files[0]?.replace(/[\\/][^\\/]*$/, "")}.`);
  }

  async function importChats() {
    for (const file of await api.pick_files("Import chats from JSON Lines")) {
      const { turns, memories } = await api.import_chats(file);
      announce(`Imported ${count(turns, "message")} and ${count(memories, "memory", "memories")}.`);
      session.list.refresh();
    }
  }

  async function backUp() {
    const folder = await api.pick_folder("Save a backup in");
    if (folder) announce(`The backup is in ${await api.backup(folder)}.`);
  }

  async function restore() {
    const folder = await api.pick_folder("Choose a backup");
    const consequence =
      "Your chats, memories, settings and snapshots will be replaced by the backup’s. What you have deleted or forgotten since will return.";
    if (folder && (await confirm({ title: "Restore this backup?", consequence, action: "Restore" }))) {
      await api.restore(folder);
      location.reload();
    }
  }

  async function check(how: () => Promise<Verification>) {
    verification = await how();
    if (verification.ok) announce("Everything stored is whole.");
  }

  async function deleteEverything() {
    const consequence =
      "Your chats, memories, settings, index and all that was learned will be erased for good. Your own folders are not touched.";
    if (await confirm({ title: "Delete everything?", consequence, action: "Delete everything" })) {
      await api.delete_everything();
      location.reload();
    }
  }
</script>

{#snippet action(label: string, work: () => Promise<void>, danger = false)}
  <button class={["button", { danger }]} disabled={!!working} onclick={() => run(label, work)}>
    {working === label ? "Working…" : label}
  </button>
{/snippet}

<Section title="Your data" hint="Kept in {status.value?.home}, which only you can read.">
  <div class="card ruled">
    <SettingRow label="Chats and memories" hint="As Markdown to read, and as JSON Lines to import again.">
      {@render action("Import…", importChats)}
      {@render action("Export…", exportChats)}
    </SettingRow>
    <SettingRow label="Full backup" hint="Chats, memories, settings, the index and every snapshot.">
      {@render action("Restore…", restore)}
      {@render action("Back up…", backUp)}
    </SettingRow>
    <div class="stack">
      <SettingRow label="Check for damage" hint="Compares every stored file with its hash.">
        {#if verification?.problems.some(({ repairable }) => repairable)}
          {@render action("Repair", () => check(api.repair))}
        {/if}
        {@render action("Check now", () => check(api.verify))}
      </SettingRow>
      {#each verification?.problems ?? [] as { path, fault }, index (index)}<Alert
          message="{path} {fault}"
        />{/each}
    </div>
    <SettingRow label="Start again" hint="Erases all that Perennial has stored and learned.">
      {@render action("Delete everything…", deleteEverything, true)}
    </SettingRow>
  </div>
</Section>
