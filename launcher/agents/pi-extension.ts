// Gives pi a provider for each Endpoint, and a tool for each worker. pi.c writes the list.
import { readFileSync } from "node:fs";
import {
  type AgentSession,
  createAgentSession,
  DefaultResourceLoader,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  ModelRuntime,
  SessionManager,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

interface Endpoint {
  name: string;
  provider: string;
  baseUrl: string;
  role?: string; // only a worker has one
  models: { id: string; name: string; reasoning: boolean; contextWindow: number; maxTokens: number }[];
}

type Provider = Parameters<ModelRuntime["registerProvider"]>[1];

// A worker's answer must fit in the coordinator's context.
const ANSWER_LENGTH_MAX = 32_000;

function providerOf(endpoint: Endpoint): Provider {
  return {
    baseUrl: endpoint.baseUrl,
    api: "openai-completions",
    apiKey: "ollama", // pi wants one, and ollama ignores it
    models: endpoint.models.map((model) => ({
      ...model,
      input: ["text"],
      cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
      compat: { maxTokensField: "max_tokens", supportsDeveloperRole: false },
    })),
  };
}

// It has the coordinator's tools, and the user's settings and extensions. This extension is not among
// those, so a worker cannot delegate further.
async function startWorker(
  endpoint: Endpoint,
  context: ExtensionContext,
  active: string[],
): Promise<AgentSession> {
  const { cwd } = context;
  const agentDir = getAgentDir();
  const modelRuntime = await ModelRuntime.create({ modelsPath: null, allowModelNetwork: false });
  modelRuntime.registerProvider(endpoint.provider, providerOf(endpoint));
  const projectTrusted = context.isProjectTrusted();
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted });
  const resourceLoader = new DefaultResourceLoader({ cwd, agentDir, settingsManager });
  await resourceLoader.reload();
  settingsManager.applyOverrides({ retry: { enabled: false } }); // the coordinator decides that
  const { session } = await createAgentSession({
    cwd,
    model: modelRuntime.getModel(endpoint.provider, endpoint.models[0].id),
    tools: active,
    modelRuntime,
    resourceLoader,
    settingsManager,
    sessionManager: SessionManager.inMemory(),
  });
  await session.bindExtensions({});
  return session;
}

async function work(session: AgentSession, task: string, signal?: AbortSignal): Promise<string> {
  const cancel = (): void => void session.abort();
  signal?.addEventListener("abort", cancel);
  try {
    signal?.throwIfAborted();
    await session.prompt(task, { expandPromptTemplates: false });
    signal?.throwIfAborted();

    const last = session.messages.findLast((message) => message.role === "assistant");
    if (last?.stopReason === "error" || last?.stopReason === "aborted") {
      throw new Error(last.errorMessage ?? last.stopReason);
    }
    const answer = session.getLastAssistantText() || "(The worker finished without a word.)";
    return answer.length > ANSWER_LENGTH_MAX ? `${answer.slice(0, ANSWER_LENGTH_MAX)}\n(cut)` : answer;
  } finally {
    signal?.removeEventListener("abort", cancel);
    session.dispose();
  }
}

function registerWorker(pi: ExtensionAPI, endpoint: Endpoint): void {
  pi.registerTool({
    name: `delegate_${endpoint.name}`,
    label: `Worker ${endpoint.name}`,
    description:
      `Delegate a task to the worker "${endpoint.name}". Its role: ${endpoint.role}\n` +
      "It works in the same project, and sees nothing of this conversation. Several calls in one " +
      "turn run in parallel.",
    promptSnippet: `Delegate to a worker: ${endpoint.role}`,
    parameters: Type.Object({
      task: Type.String({ description: "The whole task, with all that the worker must know" }),
    }),
    async execute(_id, { task }, signal, _onUpdate, context) {
      try {
        const session = await startWorker(endpoint, context, pi.getActiveTools());
        return { content: [{ type: "text", text: await work(session, task, signal) }], details: {} };
      } catch (error) {
        const cause = error instanceof Error ? error.message : String(error);
        throw new Error(`The worker ${endpoint.name} failed: ${cause}`);
      }
    },
  });
}

export default function (pi: ExtensionAPI): void {
  const endpoints: Endpoint[] = JSON.parse(readFileSync("/.slop/pi/endpoints.json", "utf8"));
  for (const endpoint of endpoints) {
    pi.registerProvider(endpoint.provider, providerOf(endpoint) );
    if (endpoint.role !== undefined) {
      registerWorker(pi, endpoint);
    }
  }
}
