<script lang="ts" module>
  import type { Settings } from "../api";

  const SWITCHES = {
    "learning.enabled": { label: "Learning", hint: undefined, read: (all: Settings) => all.learning.enabled },
    "learning.folders": {
      label: "Learn from my folders",
      hint: "Notes are read in the background, and every change is checked before it is kept.",
      read: (all: Settings) => all.learning.folders,
    },
    "learning.chat": {
      label: "Learn from my chats",
      hint: "Only your own messages, and only those sent while this is on.",
      read: (all: Settings) => all.learning.chat,
    },
    "learning.on_battery": {
      label: "Learn on battery",
      hint: "Otherwise learning waits for mains power.",
      read: (all: Settings) => all.learning.on_battery,
    },
    "memory.remember": {
      label: "Remember what I say",
      hint: "What you say about yourself in one chat can answer questions in another.",
      read: (all: Settings) => all.memory.remember,
    },
    "chat.quote_only": {
      label: "Quote my notes word for word",
      hint: "Answers from notes are instant and never reworded by the model.",
      read: (all: Settings) => all.chat.quote_only,
    },
  };
</script>

<script lang="ts">
  import Switch from "../components/Switch.svelte";
  import { settings } from "../shell/state.svelte";
  import { changeSetting } from "./change";

  const { key }: { key: keyof typeof SWITCHES } = $props();
  const { label, hint, read } = $derived(SWITCHES[key]);
</script>

{#if settings.value}
  <Switch {label} {hint} checked={read(settings.value)} onchange={(on) => changeSetting(key, on)} />
{/if}
