<script lang="ts">
  import Alert from "./components/Alert.svelte";
  import Confirmation from "./components/Confirmation.svelte";
  import Toasts from "./components/Toasts.svelte";
  import Waiting from "./components/Waiting.svelte";
  import DropTarget from "./folders/DropTarget.svelte";
  import FirstRun from "./setup/FirstRun.svelte";
  import { followAssistant } from "./shell/events";
  import Shell from "./shell/Shell.svelte";
  import { refreshAll, status } from "./shell/state.svelte";

  /** Stays on after a model has been chosen, until the owner has seen the last step. */
  let settingUp = $state(false);
  $effect(() => {
    if (status.value?.model === null) settingUp = true;
  });

  followAssistant();

  /** The web view's own menu is for text; elsewhere it would offer Back and Reload. */
  function oncontextmenu(event: MouseEvent) {
    const editing = event.target instanceof Element && event.target.matches("input, textarea");
    if (!editing && getSelection()?.isCollapsed) event.preventDefault();
  }
</script>

<svelte:window {oncontextmenu} />

{#if !status.value}
  <main>
    {#if status.problem}
      <h1>Perennial could not start</h1>
      <Alert message={status.problem} onretry={refreshAll} />
    {:else}
      <Waiting label="Opening…" />
    {/if}
  </main>
{:else if settingUp || !status.value.model}
  <FirstRun ondone={() => (settingUp = false)} />
{:else}
  <Shell />
{/if}
<DropTarget />
<Confirmation />
<Toasts />

<style>
  main {
    display: grid;
    place-content: center;
    gap: 1rem;
    max-width: 40rem;
    height: 100%;
    margin-inline: auto;
    padding: 2rem;
  }
</style>
