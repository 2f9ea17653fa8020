import { expect, test } from "vitest";
import { Agent, type Model } from "../src/agent";

test("terminates cleanly", async () => {
  const model: Model = async (history) => {
    if (history.length === 3) agent.terminate();
    return `Thinking about turn ${history.length}`;
  };
  const agent = new Agent(model);

  await agent.run("Summarise the release notes");

  expect(agent.history).toHaveLength(4);
});
