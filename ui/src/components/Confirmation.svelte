<script lang="ts">
  import { confirmation } from "../lib/confirm.svelte";
  import Dialog from "./Dialog.svelte";
</script>

{#if confirmation.pending}
  {const { title, consequence, action, answer } = $derived(confirmation.pending)}
  <Dialog {title} onclose={() => answer(false)}>
    <p class="verbatim">{consequence}</p>
    {#snippet actions()}
      <button class="button" onclick={() => answer(false)}>Cancel</button>
      <button class="button danger" onclick={() => answer(true)}>{action}</button>
    {/snippet}
  </Dialog>
{/if}
