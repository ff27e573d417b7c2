// Sends pi's requests for a sealed Account's provider to the relay. A provider's models may each
// have a base URL of their own, so it is the origin that is replaced, and at the last moment.
export default function (): void {
  const provider = process.env.SLOP_PROVIDER_URL;
  const relay = process.env.SLOP_RELAY_URL;
  if (!provider || !relay) return;

  const direct = globalThis.fetch;
  globalThis.fetch = (input, options) => {
    const url = input instanceof Request ? input.url : String(input);
    if (!url.startsWith(`${provider}/`)) return direct(input, options);
    const moved = relay + url.slice(provider.length);
    return direct(input instanceof Request ? new Request(moved, input) : moved, options);
  };
}
