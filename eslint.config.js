import { readFileSync } from "node:fs";

import js from "@eslint/js";
import globals from "globals";

function patternsIn(file) {
  const lines = readFileSync(new URL(file, import.meta.url), "utf8").split("\n");
  return lines.filter((line) => line && !line.startsWith("#"));
}

export default [
  { ignores: [...patternsIn(".gitignore"), ...patternsIn(".prettierignore")] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
];
