// Advice, whose commands the collector puts in backticks. Never for a summary or a log's line: a device writes those.

import { h } from "./dom.js";

// A name from a device is quoted for the shell, and a backtick within those quotes ends nothing.
const COMMAND = /`((?:[^`'"]|'[^']*'|"[^"]*")+)`/;

export const withCommands = (advice) =>
  advice?.split(COMMAND).map((part, at) => (at % 2 ? h("code.command", part) : part));
