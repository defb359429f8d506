<script lang="ts">
  import CircleAlert from "@lucide/svelte/icons/circle-alert";
  import X from "@lucide/svelte/icons/x";
  import { attempt, dismiss, dismissSeen, toasts, type Toast } from "../lib/toasts.svelte";
  import IconButton from "./IconButton.svelte";

  let notices: HTMLElement;

  function moveOn(event: Event) {
    const tabbing = event instanceof KeyboardEvent && ["Tab", "Shift"].includes(event.key);
    if (!tabbing && !event.composedPath().includes(notices)) dismissSeen();
  }

  function undo(toast: Toast) {
    dismiss(toast);
    if (toast.undo) attempt(toast.undo);
  }
</script>

<svelte:window onpointerdown={moveOn} onkeydown={moveOn} onwheel={moveOn} />

<section aria-label="Notices" aria-live="polite" bind:this={notices}>
  {#each toasts as toast (toast.id)}
    <div class="row toast">
      {#if toast.failure}<CircleAlert color="var(--danger)" />{/if}
      <p class="grow verbatim">{toast.text}</p>
      {#if toast.undo}<button class="link" onclick={() => undo(toast)}>Undo</button>{/if}
      <IconButton icon={X} label="Dismiss" onclick={() => dismiss(toast)} />
    </div>
  {/each}
</section>

<style>
  section {
    position: fixed;
    /* Over the title of the view, where it hides no control. */
    inset: 0.5rem 0 auto var(--sidebar-width);
    width: fit-content;
    margin-inline: auto;
    z-index: 2;
    display: grid;
    gap: 0.5rem;
    max-width: min(32rem, 45vw);
  }
  .toast {
    gap: 0.75rem;
    padding: 0.25rem 0.375rem 0.25rem 1rem;
    border: 1px solid var(--line);
    border-radius: var(--radius-large);
    background: var(--surface);
    box-shadow: var(--shadow);
  }
</style>
