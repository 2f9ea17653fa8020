// One value's size and references. Of a large container, only a sample of the entries is read.
"use strict";
const { types } = require("node:util");
const { lengthOf } = require("../facts.cjs");
const { local, propertiesOf, releaseRemotes, remote } = require("../inspector.cjs");

const ANY_ITEM = "[*]";
const MOST_NAMED_KEYS = 32; // a larger plain object is a collection, and not a record
const MOST_PROPERTIES = 1000;
const LONGEST_ITERATION = 200_000; // a Map or a Set has no quick way to its end

const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";
const isPlain = (object) => [Object.prototype, null].includes(Object.getPrototypeOf(object));
const sourceOf = (callable) => Function.prototype.toString.call(callable);
const hasPrivateFields = new WeakMap();

function own(object, key) {
  try {
    return Object.getOwnPropertyDescriptor(object, key)?.value;
  } catch {
    return undefined; // a module's export that is not initialised yet
  }
}

function constructorOf(object) {
  const prototype = Object.getPrototypeOf(object);
  const found = prototype && !types.isProxy(prototype) && own(prototype, "constructor");
  return typeof found === "function" ? found : undefined;
}

function typeName(value) {
  if (typeof value !== "object") return typeof value;
  const name = value && !types.isProxy(value) && own(constructorOf(value) ?? {}, "name");
  return typeof name === "string" && name ? name : "Object";
}

/** undefined for what is no container. */
function entriesOf(value) {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || !value || types.isProxy(value)) return undefined;
  if (types.isArrayBufferView(value)) return byteLength(value);
  return Array.isArray(value) || types.isMap(value) || types.isSet(value) || isPlain(value) ? lengthOf(value) : undefined;
}

function byteLength(view) {
  const type = types.isDataView(view) ? DataView : Object.getPrototypeOf(Uint8Array);
  return Object.getOwnPropertyDescriptor(type.prototype, "byteLength").get.call(view);
}

const isBuffer = (value) => typeof value === "string" || types.isArrayBufferView(value);
const bytesPerEntry = (container) => (isBuffer(container) ? 1 : Array.isArray(container) ? 8 : 36);

/** An estimate, as V8 tells only a snapshot. */
function sizeOf(value, entries = entriesOf(value)) {
  if (!isObject(value)) return typeof value === "string" ? 16 + entries : 0;
  return typeof value === "function" ? 112 : 56 + (entries > 8 ? entries * bytesPerEntry(value) : 0);
}

function bothEnds(length, count, at) {
  const shown = Math.min(length, count);
  return Array.from({ length: shown }, (_, index) => at(index < shown / 2 ? index : length - shown + index));
}

/** The entries, each as [value] or [value, key]. The newest come last. */
function sampleOf(container, length, count) {
  if (isBuffer(container)) return [];
  if (Array.isArray(container)) return bothEnds(length, count, (index) => [own(container, index)]);
  if (isPlain(container)) {
    const keys = Reflect.ownKeys(container);
    return bothEnds(keys.length, count, (index) => [own(container, keys[index]), keys[index]]);
  }
  const found = [];
  const isMap = types.isMap(container);
  let index = 0;
  for (const [key, value] of (isMap ? Map : Set).prototype.entries.call(container)) {
    if (length > LONGEST_ITERATION || index < count / 2 || index >= length - count / 2) found.push(isMap ? [value, key] : [value]);
    if (++index >= count && length > LONGEST_ITERATION) break;
  }
  return found;
}

const isRecord = (value, length) => length === undefined || (!isBuffer(value) && isPlain(value) && length <= MOST_NAMED_KEYS);

/** Each as [label, value, read], where `read` gets it from the owner again. Getters are never called. */
function propertiesIn(object) {
  if (types.isProxy(object) || types.isArrayBufferView(object) || Array.isArray(object) || types.isStringObject(object)) return [];
  const skipped = typeof object === "function" ? ["prototype", "name", "length", "arguments", "caller"] : types.isNativeError(object) ? ["stack"] : [];
  const keys = Reflect.ownKeys(object).slice(0, MOST_PROPERTIES).filter((key) => !skipped.includes(key));
  const label = (key) => (typeof key === "string" ? `.${key}` : "");
  const found = keys.map((key) => [label(key), own(object, key), (owner) => own(owner, key)]);
  // A getter may be all that refers to a value that it made when it was first asked.
  const getters = object === globalThis || types.isModuleNamespaceObject(object) ? [] : keys.map((key) => [label(key), Object.getOwnPropertyDescriptor(object, key)?.get]);
  return [...found, ...getters.filter(([, getter]) => getter), ...privateFields(object).map(([name, value]) => [`.${name}`, value, (owner) => new Map(privateFields(owner)).get(name)])];
}

function declaresPrivateFields(type) {
  if (typeof type !== "function" || types.isProxy(type)) return false;
  if (!hasPrivateFields.has(type)) {
    const text = sourceOf(type);
    hasPrivateFields.set(type, (text.startsWith("class") && /\.#\w/.test(text)) || declaresPrivateFields(Object.getPrototypeOf(type)));
  }
  return hasPrivateFields.get(type);
}

function privateFields(object) {
  if (!declaresPrivateFields(typeof object === "function" ? object : constructorOf(object))) return [];
  const { privateProperties = [] } = propertiesOf(remote(object));
  const found = privateProperties.filter(({ value }) => value?.type === "object" && value.objectId).map(({ name, value }) => [name, local(value)]);
  releaseRemotes();
  return found;
}

/** What a function has captured, innermost scope first, and where it is written. */
function closureOf(callable) {
  if (types.isProxy(callable) || sourceOf(callable).endsWith("{ [native code] }") && !String(own(callable, "name")).startsWith("bound ")) return { scopes: [] };
  const inside = Object.fromEntries((propertiesOf(remote(callable)).internalProperties ?? []).map(({ name, value }) => [name, value]));
  const bound = ["[[TargetFunction]]", "[[BoundThis]]", "[[BoundArgs]]"].filter((name) => inside[name]?.objectId).map((name) => local(inside[name]));
  const scopes = inside["[[Scopes]]"] ? Array.from(local(inside["[[Scopes]]"])).filter(({ description }) => !["Global", "Script"].includes(description)) : [];
  releaseRemotes();
  const last = scopes.at(-1);
  const module = last && ["Closure", "Module"].includes(last.description) ? scopes.pop().object : undefined;
  return { scopes: scopes.map(({ object }) => object), module, bound, location: inside["[[FunctionLocation]]"]?.value };
}

/** Those that are not of its whole module. */
function capturedBy({ scopes, bound = [] }) {
  const variables = scopes.flatMap((scope, index) =>
    Object.keys(scope).map((name) => [`closure ${name}`, own(scope, name), (owner) => closureOf(owner).scopes[index]?.[name]]),
  );
  return [...variables, ...bound.map((each) => ["", each])];
}

module.exports = { ANY_ITEM, bytesPerEntry, capturedBy, closureOf, constructorOf, entriesOf, isBuffer, isObject, isRecord, own, propertiesIn, sampleOf, sizeOf, sourceOf, typeName };
