// Sends pi's requests for a sealed Account's provider to the relay, and those for the provider that
// a gateway stands in for to the gateway. A provider's models may each have a base URL of their own,
// so it is their common start that is replaced, and at the last moment.
export default function (): void {
  // A gateway's key may be in another client's variable for that provider: "PI'S=THAT".
  const [own, alias] = process.env.SLOP_KEY_ALIAS?.split("=") ?? [];
  if (own && alias) process.env[own] = process.env[alias];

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
