<script lang="ts">
  import Page from "../components/Page.svelte";
  import SettingSwitch from "../settings/SettingSwitch.svelte";
  import Claims from "./Claims.svelte";
  import PersonaCard from "./PersonaCard.svelte";
</script>

<Page title="Memory" lead="What Perennial knows about you from your chats, in your own words.">
  <div class="card"><SettingSwitch key="memory.remember" /></div>
  <Claims />
  <PersonaCard />
</Page>
