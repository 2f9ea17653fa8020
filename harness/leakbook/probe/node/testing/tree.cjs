// A file's groups and tests, in the same form for every runner.
"use strict";
const path = require("node:path");
const { Refusal } = require("../scenario.cjs");

const SEPARATORS = [" > ", " ", "::", " › "];
const MOST_LISTED = 12;

class Entry {
  /** `task` is the runner's own object. `childrenOf` gives nothing for a test. */
  constructor(task, { childrenOf, isSkipped }, parent) {
    Object.assign(this, { task, parent, isSkipped: Boolean(parent?.isSkipped || isSkipped(task)) });
    this.names = parent ? [...parent.names, String(task.name)] : [];
    this.children = childrenOf(task)?.map((child) => new Entry(child, { childrenOf, isSkipped }, this));
    this.all = [this, ...(this.children ?? []).flatMap((child) => child.all)];
    this.tests = this.all.filter((each) => !each.children);
  }

  get name() {
    return this.names.join(SEPARATORS[0]);
  }

  /** A name is a test's or a group's, whole or without the groups around it. No name means every test. */
  select(name, file) {
    const spells = (names) => SEPARATORS.some((separator) => names.join(separator) === name);
    const whole = this.all.filter(({ names }) => spells(names));
    const named = whole.length ? whole : this.all.filter(({ names }) => names.some((_, at) => spells(names.slice(at))));
    const tests = [...new Set(named.flatMap((each) => each.tests))];
    if (!tests.length) throw new Refusal(`${path.basename(file)} has no test ${name && JSON.stringify(name)}`.trimEnd() + `.${this.listing()}`);
    if (tests.every((test) => test.isSkipped)) throw new Refusal(skipped(name ? JSON.stringify(name) : "Every test"));
    return tests.filter((test) => !test.isSkipped);
  }

  listing() {
    const names = this.tests.map(({ name }) => `\n  ${name}`);
    const more = names.length > MOST_LISTED ? `\n  and ${names.length - MOST_LISTED} more` : "";
    return names.length ? ` Name one of these:${names.slice(0, MOST_LISTED).join("")}${more}` : "";
  }
}

const skipped = (what) => `${what} is skipped, so there is nothing to measure. Remove its skip, or another test's \`only\`.`;

module.exports = { Entry, skipped };
