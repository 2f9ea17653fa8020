"""Node.js, and the heap snapshots of any V8 program."""
