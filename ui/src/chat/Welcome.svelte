<script lang="ts">
  import FolderPlus from "@lucide/svelte/icons/folder-plus";
  import Logo from "../components/Logo.svelte";
  import { navigation } from "../shell/navigation.svelte";
  import { folders, status } from "../shell/state.svelte";
  import { session } from "./session.svelte";
</script>

<div class="stack">
  <Logo size={48} />
  {#if session.private}
    <h2>Off the record</h2>
    <p class="muted">Your notes are searched as usual. This chat is gone as soon as you leave it.</p>
  {:else if status.value?.trunk === "byte"}
    <h2>A model of your own</h2>
    <p class="muted">
      It started from nothing, so it babbles until it has read a great deal. Matching passages from your notes
      are still found.
    </p>
  {:else}
    <h2>What would you like to know?</h2>
    {#if folders.value?.length === 0}
      <p class="muted">
        Ask anything. With a folder of notes, answers come from your own writing, with sources.
      </p>
      <button class="button" onclick={() => (navigation.view = "folders")}>
        <FolderPlus />Add your notes
      </button>
    {:else}
      <p class="muted">
        Answers from your notes name their sources. If your notes do not say, Perennial tells you.
      </p>
    {/if}
  {/if}
</div>

<style>
  div {
    align-items: center;
    justify-content: center;
    padding: 1.5rem;
    text-align: center;
  }
  h2 {
    font: 520 1.75rem/1.2 var(--serif);
    letter-spacing: -0.015em;
  }
  p {
    max-width: 24rem;
  }
</style>
