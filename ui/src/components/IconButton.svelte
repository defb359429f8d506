<script lang="ts">
  import type { Component } from "svelte";

  interface Props {
    icon: Component;
    label: string;
    pressed?: boolean;
    disabled?: boolean;
    onclick: () => void;
  }
  const { icon: Icon, label, pressed, disabled, onclick }: Props = $props();
</script>

<button type="button" aria-label={label} title={label} aria-pressed={pressed} {disabled} {onclick}>
  <Icon />
</button>

<style>
  button {
    display: grid;
    flex: none;
    place-items: center;
    width: 1.75rem;
    height: 1.75rem;
    border-radius: 6px;
    color: var(--muted);
  }
  button:hover:enabled {
    background: var(--hover);
    color: var(--text);
  }
  button[aria-pressed="true"] {
    background: var(--accent-soft);
    color: var(--accent);
  }
</style>
