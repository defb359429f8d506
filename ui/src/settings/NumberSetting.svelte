<script lang="ts">
  import RotateCcw from "@lucide/svelte/icons/rotate-ccw";
  import IconButton from "../components/IconButton.svelte";
  import { report } from "../lib/toasts.svelte";
  import { changeSetting } from "./change";
  import { parseNumber } from "./number";
  import SettingRow from "./SettingRow.svelte";

  interface Props {
    key: string;
    label: string;
    hint: string;
    /** In `unit`. */
    value: number;
    unit?: string;
    isInteger?: boolean;
    /** Turns what is typed into what is stored. */
    store?: (typed: number) => number;
  }
  const { key, label, hint, value, unit, isInteger = false, store = (typed) => typed }: Props = $props();
  const shown = $derived(String(isInteger ? value : Number(value.toPrecision(6))));

  async function save({ currentTarget: input }: { currentTarget: HTMLInputElement }) {
    const typed = parseNumber(input.value, isInteger);
    if (typed !== undefined) await changeSetting(key, store(typed));
    else report(`${label} must be ${isInteger ? "a whole number" : "a number, such as 0.5"}.`);
    // A refused value must not stay on show as if it were in force.
    input.value = shown;
  }
</script>

<SettingRow {label} {hint}>
  <input
    class="field figures"
    inputmode="decimal"
    aria-label={unit ? `${label}, in ${unit}` : label}
    value={shown}
    onchange={save}
  />
  <span class="muted small">{unit}</span>
  <IconButton
    icon={RotateCcw}
    label="Reset {label.toLowerCase()}"
    onclick={() => changeSetting(key, undefined)}
  />
</SettingRow>

<style>
  input {
    width: 5.5rem;
    text-align: end;
  }
  span {
    width: 1.25rem;
  }
</style>
