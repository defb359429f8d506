<!-- @component Asks for one piece of text, and stays open if saving it fails. -->
<script lang="ts">
  import { untrack } from "svelte";
  import { messageOf } from "../lib/toasts.svelte";
  import Alert from "./Alert.svelte";
  import Dialog from "./Dialog.svelte";

  interface Props {
    title: string;
    label: string;
    value?: string;
    multiline?: boolean;
    optional?: boolean;
    action?: string;
    onsave: (text: string) => Promise<unknown>;
    onclose: () => void;
  }
  const { title, label, value = "", multiline, optional, action = "Save", onsave, onclose }: Props = $props();
  const id = $props.id();
  let text = $state(untrack(() => value));
  let problem = $state<string>();

  async function save(event: Event) {
    event.preventDefault();
    try {
      await onsave(text.trim());
      onclose();
    } catch (error) {
      problem = messageOf(error);
    }
  }
</script>

<Dialog {title} {onclose}>
  <form {id} class="stack" onsubmit={save}>
    <label for="{id}-text" class="muted">{label}</label>
    {#if multiline}
      <textarea id="{id}-text" class="field" rows="5" bind:value={text}></textarea>
    {:else}
      <input id="{id}-text" class="field" bind:value={text} />
    {/if}
    {#if problem}<Alert message={problem} />{/if}
  </form>
  {#snippet actions()}
    <button class="button" onclick={onclose}>Cancel</button>
    <button class="button primary" form={id} disabled={!optional && !text.trim()}>{action}</button>
  {/snippet}
</Dialog>
