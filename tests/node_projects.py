"""A small TypeScript project for each test runner, with a leaking test and its look-alike."""

import json
import os
from itertools import chain

from node_support import OLDER, packages
from support import write

BUS = """
    import { EventEmitter } from "node:events";

    export interface Options {
      name: string;
    }

    const bus = new EventEmitter().setMaxListeners(0);

    export class Agent {
      private readonly onAbort = (): void => { this.options.name = ""; };

      constructor(readonly options: Options) {
        bus.on("abort", this.onAbort); // stores
      }

      stop(): void {
        bus.off("abort", this.onAbort);
      }
    }
"""
HEADERS = {
    "vitest": """
        import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
        const { fn, spyOn } = vi;
        const more = () => expect({ a: 1 }).toMatchSnapshot();
    """,
    "jest": """
        const { fn, spyOn } = jest;
        const more = () => expect({ a: 1 }).toMatchSnapshot();
    """,
    "node:test": """
        import { afterEach, before as beforeAll, beforeEach, describe, mock, test } from "node:test";
        const [fn, spyOn, more] = [mock.fn.bind(mock), mock.method.bind(mock), () => {}];
    """,
}
TESTS = """
        import assert from "node:assert/strict";
        import { Agent } from "../src/bus";

        const [shared, greeter] = [fn(), { greet: (text: string) => text }];
        let [agent, setups, runs]: [Agent | null, number, number] = [null, 0, 0];

        describe("agents", () => {
          beforeAll(() => { setups++; });
          beforeEach(() => { agent = new Agent({ name: "a" }); });
          afterEach(() => { agent?.stop(); });

          test("forgets $(one) <b>", () => { new Agent({ name: "b" }); });

          test("stops", async () => {
            shared(new Array(100).fill(1));
            fn()(agent);
            spyOn(greeter, "greet");
            console.log(greeter.greet("hello"));
            more();
            assert.equal(setups, 1);
          });
        });

        test("runs thrice", () => { assert.ok(++runs <= 3); });
        test.skip("is put off", () => {});
"""
SNAPSHOTS = {
    "vitest": '// Vitest Snapshot v1\n\nexports[`agents > stops 1`] = `\n{\n  "a": 1,\n}\n`;\n',
    "jest": '// Jest Snapshot v1, LINK\n\nexports[`agents stops 1`] = `\n{\n  "a": 1,\n}\n`;\n',
}
FILE, LEAKING = "tests/agent.test.ts", "forgets $(one) <b>"


def make_project(folder, runner):
    """`runner` may name a release, as in `vitest 4`."""
    name = runner.split()[0]
    installed = packages(OLDER[runner]) if runner in OLDER else packages()
    (folder / "node_modules").mkdir()  # its own, so that a runner's cache would show
    for package in installed.iterdir():
        (folder / "node_modules" / package.name).symlink_to(package)
    options = {"target": "es2022", "module": "commonjs", "esModuleInterop": True, "types": ["node", "jest"]}
    write(folder / "tsconfig.json", json.dumps({"compilerOptions": options}))
    write(folder / "package.json", json.dumps({"jest": {"preset": "ts-jest"}} if name == "jest" else {}))
    write(folder / "src/bus.ts", BUS)
    write(folder / FILE, HEADERS[name] + TESTS)
    if text := SNAPSHOTS.get(name):
        link = "https://jestjs.io/docs/snapshot-testing" if runner == "jest" else "https://goo.gl/fbAQLP"
        write(folder / "tests/__snapshots__/agent.test.ts.snap", text.replace("LINK", link))
    return folder


def contents(folder):
    walked = (os.path.join(root, name) for root, *names in os.walk(folder) for name in chain(*names))
    return {path: os.path.isfile(path) and os.stat(path).st_mtime_ns for path in walked}
