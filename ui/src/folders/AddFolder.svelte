<script lang="ts">
  import FolderPlus from "@lucide/svelte/icons/folder-plus";
  import { api } from "../api";
  import Alert from "../components/Alert.svelte";
  import { messageOf } from "../lib/toasts.svelte";
  import { addFolder } from "./add";

  let typed = $state("");
  let problem = $state<string>();

  async function add(choice: string | Promise<string | null>) {
    problem = undefined;
    try {
      const path = await choice;
      if (path) await addFolder(path);
      typed = "";
    } catch (error) {
      problem = messageOf(error);
    }
  }

  function submit(event: Event) {
    event.preventDefault();
    add(typed.trim());
  }
</script>

<div class="stack zone">
  <p class="row">
    <FolderPlus color="var(--accent)" /><strong>Drop a folder anywhere on this window</strong>
  </p>
  <form class="row" onsubmit={submit}>
    <button
      type="button"
      class="button primary"
      onclick={() => add(api.pick_folder("Choose a folder of notes"))}
    >
      Choose a folder…
    </button>
    <input
      class="field grow"
      aria-label="Folder path"
      placeholder="or type its path"
      spellcheck="false"
      bind:value={typed}
    />
    <button class="button" disabled={!typed.trim()}>Add</button>
  </form>
  {#if problem}<Alert message={problem} />{/if}
</div>

<style>
  .zone {
    padding: 1.125rem;
    border: 1px dashed var(--line-strong);
    border-radius: var(--radius-large);
  }
</style>
