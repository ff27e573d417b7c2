// Sends pi's requests for a sealed Account's provider to the relay, and those for the provider that
// a gateway stands in for to the gateway.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

// Only pi knows which of its providers take the key in a variable. Those that would send it to a
// host that is not the Account's get the gateway's address. "VARIABLE URL HOST:PORT..."
function claimProviders(pi: ExtensionAPI, claim: string): void {
  const [variable, gateway, ...entries] = claim.split(" ");
  const hosts = entries.map((entry) => entry.split(":")[0]);
  if (process.env.SLOP_RELAY_URL) hosts.push(new URL(process.env.SLOP_RELAY_URL).hostname);
  pi.on("session_start", (_, { modelRegistry }) => {
    const models = modelRegistry.getAvailable();
    const strays = models.filter((model) => !hosts.includes(URL.parse(model.baseUrl)?.hostname ?? ""));
    for (const provider of new Set(strays.map((model) => model.provider)))
      if (modelRegistry.getProviderAuthStatus(provider).label === variable)
        pi.registerProvider(provider, { baseUrl: gateway });
  });
}

export default function (pi: ExtensionAPI): void {
  if (process.env.SLOP_GATEWAY_CLAIM) claimProviders(pi, process.env.SLOP_GATEWAY_CLAIM);

  // A gateway's key may be in another client's variable for that provider: "PI'S=THAT".
  const [own, alias] = process.env.SLOP_KEY_ALIAS?.split("=") ?? [];
  if (own && alias) process.env[own] = process.env[alias];

  // A provider's models may each have a base URL of their own, so it is their common start that is
  // replaced, and at the last moment.
  const moves = [
    [process.env.SLOP_PROVIDER_URL, process.env.SLOP_RELAY_URL],
    [process.env.SLOP_REPLACED_URL, process.env.SLOP_GATEWAY_URL],
  ];

  const direct = globalThis.fetch;
  globalThis.fetch = (input, options) => {
    const url = input instanceof Request ? input.url : String(input);
    const [from, to] = moves.find(([start]) => start && url.startsWith(`${start}/`)) ?? [];
    if (!from || !to) return direct(input, options);
    const moved = to + url.slice(from.length);
    return direct(input instanceof Request ? new Request(moved, input) : moved, options);
  };
}
