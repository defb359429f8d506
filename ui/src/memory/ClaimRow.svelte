<script lang="ts">
  import Pencil from "@lucide/svelte/icons/pencil";
  import Pin from "@lucide/svelte/icons/pin";
  import Trash from "@lucide/svelte/icons/trash";
  import { api, type Claim } from "../api";
  import { session } from "../chat/session.svelte";
  import { MEMORIES_CHAT } from "../chat/source";
  import IconButton from "../components/IconButton.svelte";
  import Marked from "../components/Marked.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import { confirmAndErase } from "../lib/erasure";
  import { day } from "../lib/format";
  import { attempt } from "../lib/toasts.svelte";

  const { claim, onchange }: { claim: Claim; onchange: () => void } = $props();
  let editing = $state(false);

  const pin = () => attempt(() => api.pin_memory(claim.id, !claim.pinned).then(onchange));

  const remove = () =>
    confirmAndErase({ memory: claim.id }, { title: "Delete this memory?", action: "Delete" }, onchange);
</script>

<li class="row">
  <div class="grow stack">
    <p class="claim">
      {#if claim.cue}<span class="muted">{claim.cue}</span>{/if}
      {claim.text}
      {#if claim.superseded_by !== null}<span class="badge warning">Corrected since</span>{/if}
    </p>
    {#if claim.excerpt !== claim.text}
      <blockquote class="quotation small verbatim">
        <Marked text={claim.excerpt} part={claim.text} />
      </blockquote>
    {/if}
    <p class="muted small">
      {day(claim.time)} ·
      {#if claim.chat === MEMORIES_CHAT}
        Added by you
      {:else}
        <button class="link" onclick={() => session.open(claim.chat)}>See where you said it</button>
      {/if}
    </p>
  </div>
  <IconButton icon={Pin} label="Keep in mind in every chat" pressed={claim.pinned} onclick={pin} />
  <IconButton icon={Pencil} label="Edit memory" onclick={() => (editing = true)} />
  <IconButton icon={Trash} label="Delete memory" onclick={remove} />
  {#if editing}
    <TextDialog
      title="Edit memory"
      label="Memory"
      value={claim.text}
      multiline
      onsave={(text) => api.edit_memory(claim.id, text).then(onchange)}
      onclose={() => (editing = false)}
    />
  {/if}
</li>

<style>
  li {
    align-items: start;
    gap: 0.125rem;
  }
  .claim {
    overflow-wrap: anywhere;
  }
  .stack {
    gap: 0.25rem;
  }
</style>
