// Says only why a file could not be run. jest's own reporter redraws on a timer, which is noise in every reading.
"use strict";

module.exports = class Reporter {
  onTestResult(_, { failureMessage }) {
    if (failureMessage) process.stderr.write(`${failureMessage}\n`);
  }
};
