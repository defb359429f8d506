<script lang="ts">
  import Loaded from "../components/Loaded.svelte";
  import Page from "../components/Page.svelte";
  import Section from "../components/Section.svelte";
  import ModelPicker from "../setup/ModelPicker.svelte";
  import { SHORTCUTS } from "../shell/shortcuts";
  import { settings, status } from "../shell/state.svelte";
  import { changeSetting } from "./change";
  import NumberSetting from "./NumberSetting.svelte";
  import SettingRow from "./SettingRow.svelte";
  import SettingSwitch from "./SettingSwitch.svelte";
  import YourData from "./YourData.svelte";

  const modifier = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl";
  const onBytes = $derived(status.value?.trunk === "byte");
  const deviceHint = $derived(
    `The model runs on the ${status.value?.device === "cuda" ? "GPU" : "processor"}. ${status.value?.device_reason ?? ""}`,
  );
</script>

<Page title="Settings" lead="Everything here stays on this computer.">
  <Section
    title="Model"
    hint="A change keeps your chats, memory and index. Each model keeps its own snapshots, for a return to it."
  >
    <ModelPicker />
  </Section>
  <Loaded query={settings}>
    {#snippet children({ byte, chat, device, learning })}
      <Section title="Answers">
        <div class="card ruled">
          <SettingSwitch key="chat.quote_only" />
          <NumberSetting
            key="chat.thinking_tokens"
            label="Thinking before a reply"
            hint="In tokens at most, for models that can, such as Qwen3. With 0 they reply at once."
            value={chat.thinking_tokens}
            isInteger
          />
          <SettingRow label="Device" hint={deviceHint}>
            <select
              class="field"
              aria-label="Device"
              value={device}
              onchange={({ currentTarget }) => changeSetting("device", currentTarget.value)}
            >
              <option value="auto">Automatic</option>
              <option value="cpu">Processor</option>
              <option value="cuda">NVIDIA GPU</option>
            </select>
          </SettingRow>
        </div>
      </Section>
      <Section title="Learning">
        <div class="card ruled">
          <NumberSetting
            key={onBytes ? "byte.rate" : "learning.rate"}
            label={onBytes ? "Learning rate, once grown" : "Learning rate"}
            hint="The most that is ever used. A higher one learns faster, and is rejected more often."
            value={onBytes ? byte.rate : learning.rate}
          />
          <NumberSetting
            key="learning.processor_share"
            label="Share of the processor"
            hint="For work in the background. It always gives way to a reply."
            value={learning.processor_share * 100}
            unit="%"
            store={(percent) => percent / 100}
          />
          <NumberSetting
            key="learning.disk_budget_mb"
            label="Disk budget"
            hint="Beyond it, the oldest snapshots are dropped, unless they are pinned."
            value={learning.disk_budget_mb}
            unit="MB"
            isInteger
          />
          <SettingSwitch key="learning.on_battery" />
        </div>
      </Section>
    {/snippet}
  </Loaded>
  <YourData />
  <Section title="Keyboard">
    <dl class="card">
      {#each SHORTCUTS as { keys, does } (keys)}
        <div class="row">
          <dt class="grow">{does}</dt>
          <dd><kbd class="badge">{modifier} {keys}</kbd></dd>
        </div>
      {/each}
    </dl>
  </Section>
</Page>

<style>
  dl {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(15rem, 1fr));
    gap: 0.5rem 3rem;
  }
  kbd {
    border-radius: 4px;
    font-family: inherit;
  }
</style>
