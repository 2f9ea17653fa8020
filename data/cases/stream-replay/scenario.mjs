// Streams one answer to three readers: one keeps up, one joins halfway, and one is still reading after the end.
import assert from "node:assert/strict";
import { StreamHub } from "./streams.mjs";

const CHUNKS = 20;
let answers = 0;

async function readAll(stream, pause) {
  const chunks = [];
  for await (const chunk of stream) {
    chunks.push(chunk);
    await pause;
  }
  return chunks;
}

export function setup() {
  return new StreamHub();
}

export async function step(hub) {
  const id = `answer-${answers++}`;
  const words = Array.from({ length: CHUNKS }, (_, index) => ({ text: `${id} word ${index}` }));
  const readers = [];

  async function* model() {
    for (const [index, word] of words.entries()) {
      if (index === CHUNKS / 2) readers.push(readAll(hub.join(id)));
      yield word;
    }
  }

  const published = hub.publish(id, model());
  readers.push(readAll(hub.join(id)), readAll(hub.join(id), published));
  await published;
  assert.deepEqual(await Promise.all(readers), [words, words, words]);
}
