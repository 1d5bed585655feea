import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["build/", "data/"] },
  js.configs.recommended,
  ...typescript.config({
    files: ["console/src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked, hooks.configs["recommended-latest"]],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: "JSXIdentifier[name=dangerouslySetInnerHTML]", message: "Text stays text." },
      ],
    },
  }),
  {
    languageOptions: { globals: globals.nodeBuiltin },
    rules: {
      curly: "error",
      eqeqeq: "error",
      "max-len": ["error", { code: 100 }],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
