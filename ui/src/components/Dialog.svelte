<!-- @component A modal dialog, open for as long as it is mounted. The browser traps and restores focus. -->
<script lang="ts">
  import X from "@lucide/svelte/icons/x";
  import type { Snippet } from "svelte";
  import IconButton from "./IconButton.svelte";

  interface Props {
    title: string;
    wide?: boolean;
    onclose: () => void;
    children: Snippet;
    actions?: Snippet;
  }
  const { title, wide, onclose, children, actions }: Props = $props();
  const id = $props.id();

  function showModal(dialog: HTMLDialogElement) {
    const opener = document.activeElement;
    dialog.showModal();
    return () => opener instanceof HTMLElement && opener.focus();
  }
</script>

<dialog class={{ wide }} aria-labelledby={id} {onclose} {@attach showModal}>
  <h2 {id} class="truncate">{title}</h2>
  <div class="stack body">{@render children()}</div>
  {#if actions}<div class="row actions">{@render actions()}</div>{/if}
  <div class="close"><IconButton icon={X} label="Close" onclick={onclose} /></div>
</dialog>

<style>
  dialog[open] {
    display: flex;
    flex-direction: column;
    gap: 0.75rem;
    width: min(29rem, 92vw);
    max-height: 86vh;
    overflow: hidden;
    padding: 1.25rem;
    border: 1px solid var(--line);
    border-radius: var(--radius-large);
    background: var(--surface);
    color: inherit;
    box-shadow: var(--shadow);
  }
  dialog.wide {
    width: min(44rem, 92vw);
  }
  dialog::backdrop {
    background: #0a0d0b70;
  }
  h2 {
    flex: none;
    padding-inline-end: 2rem;
    font: 560 1.25rem/1.3 var(--serif);
  }
  .body {
    margin: -3px;
    padding: 3px;
    overflow-y: auto;
  }
  .actions {
    justify-content: end;
    padding-top: 0.25rem;
  }
  .close {
    position: absolute;
    inset: 1.125rem 1rem auto auto;
  }
</style>
