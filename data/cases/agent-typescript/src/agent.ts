import { EventEmitter } from "node:events";

export interface Message {
  role: "user" | "assistant";
  text: string;
}

export type Model = (history: readonly Message[], signal: AbortSignal) => Promise<string>;

/** Tells every running agent that the settings have changed. It lives as long as the process. */
export const settings = new EventEmitter<{ change: [maxTurns: number] }>().setMaxListeners(0);

/** Asks a model, turn after turn, until it is done or is terminated. */
export class Agent {
  readonly history: Message[] = [];
  private readonly controller = new AbortController();
  private maxTurns = 8;
  private isRunning = true;

  constructor(private readonly model: Model) {
    const onChange = (maxTurns: number): void => {
      this.maxTurns = maxTurns;
    };
    settings.on("change", onChange);
    this.controller.signal.addEventListener("abort", () => {
      this.isRunning = false;
    });
  }

  async run(task: string): Promise<void> {
    this.history.push({ role: "user", text: task });
    for (let turn = 0; this.isRunning && turn < this.maxTurns; turn++) {
      const text = await this.model(this.history, this.controller.signal);
      this.history.push({ role: "assistant", text });
    }
  }

  terminate(): void {
    this.controller.abort();
  }
}
