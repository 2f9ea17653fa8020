// The program's source files. A name or a number goes into a recording only if they vouch for it.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const v8 = require("node:v8");
const { post } = require("../inspector.cjs");
const look = require("./references.cjs");

const LARGEST_SOURCE = 400_000;
const MOST_FILES = 400;
const LARGEST_PROFILED_HEAP = 64_000_000; // V8 collects before it gives the profile, for about 1.3 ms a megabyte
const PROSE = /\/\/.*|\/\*[\s\S]*?\*\/|`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/g;
const SIZE_TEST = /^.*(?:(?:size|count|length).*(?:[<>%]|==)|[<>].*(?:size|length)|slice\(-).*$/gim;
const RELATIVE_IMPORT = /(?:from|import)\s*\(?\s*["'](\.[^"']+)["']/g;
const CONTEXT_LINES = 3;

const isOwn = (file) => path.isAbsolute(file) && !file.includes("/node_modules/");
const escaped = (word) => word.replace(/[^\w]/g, "\\$&");
const hasWord = (text, word) => text.includes(word) && new RegExp(`(?<![\\w$])${escaped(word)}(?![\\w$])`).test(text);

function textOf(file) {
  try {
    return fs.statSync(file).size <= LARGEST_SOURCE && /\.[cm]?[jt]s$/.test(file) ? fs.readFileSync(file, "utf8") : "";
  } catch {
    return ""; // it was deleted, or never was a file
  }
}

const isHeapSmall = () => v8.getHeapStatistics().used_heap_size <= LARGEST_PROFILED_HEAP;
let isProfiling = false;

/** It slows every allocation, so not where its profile could not be read. */
function startProfiler(samplingInterval) {
  isProfiling = isHeapSmall();
  if (isProfiling) post("HeapProfiler.startSampling", { samplingInterval });
}

/** The stacks that allocated what is still in the heap, the heaviest first. Each line is a function's first. */
function allocationStacks() {
  const found = [];
  if (!isProfiling || !isHeapSmall()) return found;
  const pending = [[post("HeapProfiler.getSamplingProfile").profile.head, []]];
  for (const [{ callFrame, selfSize, children }, above] of pending) {
    const file = callFrame.url.startsWith("file:") ? fileURLToPath(callFrame.url.split("?")[0]) : callFrame.url;
    const isWritten = path.isAbsolute(file);
    const stack = isWritten ? [[callFrame.functionName, file, callFrame.lineNumber + 1], ...above] : above;
    if (callFrame.url === __filename || file === __filename) continue;
    if (selfSize && stack.length) found.push({ stack, bytes: selfSize });
    pending.push(...children.map((child) => [child, stack]));
  }
  return found.sort((one, other) => other.bytes - one.bytes);
}

/** For one turn of describing. It reads each file once. */
class Sources {
  texts = new Map();

  constructor(modules) {
    this.modules = modules;
  }

  text(file) {
    return this.texts.get(file) ?? this.texts.set(file, textOf(file)).get(file);
  }

  /** Nothing lists ES modules, so they are found by their imports and their allocations. */
  *findFiles() {
    this.allocations = allocationStacks();
    const allocating = this.allocations.flatMap(({ stack }) => stack.map(([, file]) => file));
    const files = new Set([...allocating, process.argv[1] ?? "", ...Object.keys(this.modules)].filter((file) => file !== __filename));
    this.own = [];
    for (const file of files) {
      if (!isOwn(file) || this.own.length >= MOST_FILES) continue;
      this.own.push(file);
      for (const [, name] of this.text(file).matchAll(RELATIVE_IMPORT)) files.add(path.resolve(path.dirname(file), name));
      yield;
    }
    this.files = [...new Set([...this.own, ...files])];
  }

  /** The file that has this function on its line. To ask the debugger would stop the program. */
  *fileOf(callable, location) {
    const opening = look.sourceOf(callable).split("\n")[0].trimEnd();
    const whole = look.sourceOf(callable);
    for (const file of location ? this.files : []) {
      const text = this.own.includes(file) ? this.text(file) : textOf(file);
      if (text.includes(whole) && text.split("\n")[location.lineNumber]?.includes(opening)) return file;
      yield;
    }
    return undefined;
  }
}

/** The text around one holder. */
class Vocabulary {
  constructor(texts) {
    this.texts = texts;
  }

  has(word) {
    return this.texts.some((text) => hasWord(text, word));
  }

  label(label) {
    if (label.startsWith(".")) return label === "._events" || (!/^\.\d/.test(label) && this.has(label.slice(1))) ? label : look.ANY_ITEM;
    return label.startsWith("timer ") && !label.endsWith(")") && !this.has(label.split(" ").at(-1)) ? "timer (anonymous)" : label;
  }

  /** Those that the source compares with a size. */
  limits(numbers) {
    const tests = this.texts.flatMap((text) => text.match(SIZE_TEST) ?? []).join("\n");
    return Object.fromEntries(Object.entries(numbers).filter(([name]) => hasWord(tests, name)));
  }
}

/** A class that was named at run time does not have that name in its own text. */
function typeName(value) {
  const name = look.typeName(value);
  const type = typeof value === "object" && name !== "Object" && look.constructorOf(value);
  return !type || hasWord(look.sourceOf(type), name) ? name : "<dynamic class>";
}

/** Strings and comments stay only near the lines that have one of these words, since one of them is shown. */
function withoutProse(text, words) {
  const cited = text.split("\n").flatMap((line, index) => (words.some((word) => hasWord(line, word)) ? [index] : []));
  let [line, end] = [0, 0];
  return text.replace(PROSE, (match, start) => {
    line += text.slice(end, start).split("\n").length - 1;
    end = start;
    const breaks = "\n".repeat(match.split("\n").length - 1);
    return cited.some((each) => Math.abs(each - line) <= CONTEXT_LINES) ? match : match.startsWith("/") ? breaks : `\`${breaks}\``;
  });
}

module.exports = { Sources, startProfiler, Vocabulary, hasWord, typeName, withoutProse };
