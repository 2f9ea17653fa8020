// Imports a scenario or a test file, through the loaders that leakbook chose for its project.
"use strict";
const { pathToFileURL } = require("node:url");

const { loaders = [] } = JSON.parse(process.env.LEAKBOOK_NODE ?? "{}");

async function importFile(file) {
  const isModule = (loader) => loader.endsWith(".mjs");
  for (const loader of loaders) {
    await (isModule(loader) ? import(pathToFileURL(loader)) : require(loader));
    process.execArgv.push(isModule(loader) ? "--import" : "--require", loader); // for the children that it forks
  }
  // A loader for CommonJS alone is not asked about an import.
  return loaders.length && !loaders.some(isModule) ? require(file) : import(pathToFileURL(file));
}

module.exports = { importFile };
