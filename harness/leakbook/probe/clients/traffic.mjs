// The scenario that the probe runs for a traffic file. It gives that file the server's address.
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { types } from "node:util";
import scenario from "../node/scenario.cjs";

const { path, function: stepName, url } = JSON.parse(process.env.LEAKBOOK_TRAFFIC);
const exported = await import(pathToFileURL(path));

function find(name) {
  const holder = [exported.default, exported].findLast((each) => typeof each?.[name] === "function");
  if (types.isGeneratorFunction(holder?.[name])) throw new scenario.Refusal(`${name}() is a generator, so calling it runs nothing. Make it a plain or async function.`);
  return holder?.[name].bind(holder);
}

export const step = find(stepName);
export const setup = () => (find("setup") ?? String)(url);
export const teardown = find("teardown");

if (!step) throw new scenario.Refusal(`${basename(path)} exports no function ${stepName}(). Export it, or name another as ${basename(path)}:function.`);
