// A variant's packages are installed outside the user's folders, where Node would not look for them.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");

const settings = JSON.parse(process.env.LEAKBOOK_NODE ?? "{}");

/** A file from which Node finds the right copy of this package, unless the importer already does. */
function standIn(specifier, importer) {
  const name = /^(@[^/]+\/)?[^./#][^/:]*(?=\/|$)/.exec(specifier)?.[0];
  if (!name || Module.isBuiltin(specifier)) return undefined;
  const has = (folder) => fs.existsSync(path.join(folder, name));
  const usual = importer && Module._nodeModulePaths(path.dirname(importer)).find(has);
  if (usual && path.dirname(usual).includes("/node_modules/")) return undefined; // a package's private copy
  const folder = settings.first.find(has) ?? (usual ? undefined : settings.last.find(has));
  return folder && folder !== usual ? path.join(folder, "..", "index.js") : undefined;
}

exports.standIn = standIn;

exports.resolve = function resolve(specifier, context, next) {
  const importer = context.parentURL?.startsWith("file:") ? fileURLToPath(context.parentURL) : undefined;
  const file = standIn(specifier, importer);
  return next(specifier, file ? { ...context, parentURL: pathToFileURL(file).href } : context);
};

exports.redirectImports = function redirectImports() {
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = function (specifier, parent, isMain, options) {
    const file = !options?.paths && standIn(specifier, parent?.filename);
    const paths = file && [path.dirname(file)];
    return resolveFilename.call(this, specifier, parent, isMain, paths ? { ...options, paths } : options);
  };
  if (Module.registerHooks) Module.registerHooks({ resolve: exports.resolve });
  else Module.register(pathToFileURL(__filename));
};
