// Notes the files and environment variables that the program reads, as reads.py does.
"use strict";
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const READING = ["readFile", "readdir", "access", "exists", "stat"];
const WRITING = ["writeFile", "appendFile", "mkdir"];

exports.noteReads = function noteReads(notes) {
  const seen = new Set([JSON.stringify(["written", notes])]);

  function note(kind, name) {
    const line = JSON.stringify([kind, name]);
    if (seen.has(line)) return;
    seen.add(line);
    fs.appendFileSync(notes, line + "\n");
  }

  function spy(owner, name, kindOf) {
    if (!owner[name]) return;
    owner[name] = new Proxy(owner[name], {
      apply(original, self, values) {
        const file = values[0] instanceof URL && values[0].protocol === "file:" ? fileURLToPath(values[0]) : values[0];
        if (typeof file === "string") note(kindOf(values[1]), path.resolve(file));
        return Reflect.apply(original, self, values);
      },
    });
  }

  const kinds = [...READING.map((name) => [name, () => "file"]), ...WRITING.map((name) => [name, () => "written"])];
  kinds.push(["open", (flags) => (typeof flags === "string" && /[wa+]/.test(flags) ? "written" : "file")]);
  for (const [name, kindOf] of kinds) {
    spy(fs, name, kindOf);
    spy(fs, `${name}Sync`, kindOf);
    spy(fs.promises, name, kindOf);
  }
  syncBuiltinESMExports();

  const read = (name) => typeof name === "string" && note("variable", name);
  process.env = new Proxy(process.env, {
    get: (variables, name) => (read(name), variables[name]),
    has: (variables, name) => (read(name), name in variables),
    ownKeys: (variables) => (read("*"), Reflect.ownKeys(variables)),
    set: (variables, name, value) => ((variables[name] = value), true),
  });
};
