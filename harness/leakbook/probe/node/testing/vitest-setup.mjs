// The first of vitest's setup files. The probe is already in the worker, outside Vite's module system.
await globalThis[Symbol.for("leakbook.require")]("./testing/vitest.cjs").enterWorker();
