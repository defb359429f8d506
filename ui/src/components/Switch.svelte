<script lang="ts">
  interface Props {
    label: string;
    hint?: string;
    checked: boolean;
    onchange: (checked: boolean) => void;
  }
  const { label, hint, checked, onchange }: Props = $props();
  const id = $props.id();
</script>

<div class="row setting">
  <div class="grow">
    <label for={id}>{label}</label>
    {#if hint}<p id="{id}-hint" class="muted small">{hint}</p>{/if}
  </div>
  <button
    {id}
    type="button"
    role="switch"
    aria-label={label}
    aria-checked={checked}
    aria-describedby={hint && `${id}-hint`}
    onclick={() => onchange(!checked)}
  ></button>
</div>

<style>
  .setting {
    gap: 1.5rem;
  }
  label {
    font-weight: 500;
  }
  button {
    flex: none;
    width: 2.125rem;
    height: 1.25rem;
    padding: 2px;
    border-radius: 1rem;
    background: color-mix(in srgb, var(--muted) 70%, var(--surface));
  }
  button::before {
    content: "";
    display: block;
    width: 1rem;
    height: 1rem;
    border-radius: 50%;
    background: white;
    transition: margin 120ms;
  }
  [aria-checked="true"] {
    background: var(--accent);
  }
  [aria-checked="true"]::before {
    margin-inline-start: 0.875rem;
    background: var(--on-accent);
  }
</style>
