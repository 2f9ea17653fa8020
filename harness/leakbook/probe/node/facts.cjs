// Facts about a container and its owner, read without running the program's code.
"use strict";
const { types } = require("node:util");
const { propertiesOf, remote } = require("./inspector.cjs");

const sizeOf = (type) => Object.getOwnPropertyDescriptor(type.prototype, "size").get;

function lengthOf(container) {
  if (types.isProxy(container)) return NaN;
  if (typeof container === "string" || Array.isArray(container)) return container.length;
  if (types.isMap(container)) return sizeOf(Map).call(container);
  if (types.isSet(container)) return sizeOf(Set).call(container);
  return container instanceof Object || typeof container === "object" ? Reflect.ownKeys(container ?? {}).length : NaN;
}

/** null, undefined and false read as 0, which is no limit. */
function numbersOf(object) {
  const { result, privateProperties = [] } = propertiesOf(remote(object));
  const isNumeric = ({ type, subtype }) => ["number", "boolean", "undefined"].includes(type) || subtype === "null";
  const fields = [...result, ...privateProperties].filter(({ value }) => value && isNumeric(value));
  return Object.fromEntries(fields.map(({ name, value }) => [name, Number(value.value ?? 0)]));
}

function classNames(object) {
  const names = [];
  for (let each = object; each && !types.isProxy(each); each = Object.getPrototypeOf(each)) {
    const constructor = Object.getOwnPropertyDescriptor(each, "constructor")?.value;
    if (typeof constructor === "function") names.push(String(constructor.name));
  }
  return names;
}

module.exports = { classNames, lengthOf, numbersOf };
