import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { expect, test } from "vitest";

/** Each exported name, and each member that this package declares on it, with a ? if it is optional. */
function exported() {
  const index = fileURLToPath(new URL("../src/index.ts", import.meta.url));
  const program = ts.createProgram([index], { module: ts.ModuleKind.NodeNext, lib: ["lib.es5.d.ts"], types: [], strict: true });
  const checker = program.getTypeChecker();
  const lines = new Set<string>();
  for (const alias of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(index) as ts.Node) as ts.Symbol)) {
    lines.add(alias.name);
    const type = checker.getDeclaredTypeOfSymbol(checker.getAliasedSymbol(alias));
    for (const member of (type.isUnion() ? type.types : [type]).flatMap((each) => each.getProperties())) {
      const ours = member.declarations?.some((declaration) => !declaration.getSourceFile().isDeclarationFile);
      if (ours && /^[a-z]/.test(member.name)) lines.add(`${alias.name}.${member.name}${member.flags & ts.SymbolFlags.Optional ? "?" : ""}`);
    }
  }
  return [...lines];
}

test("the exports are those that are promised", () => {
  const [promised, present] = [
    readFileSync(new URL("exports.txt", import.meta.url), "utf8")
      .trim()
      .split(/\r?\n/),
    exported(),
  ];
  expect(
    promised.filter((line) => !present.includes(line)),
    "programs rely on these, so put them back",
  ).toEqual([]);
  expect(
    present.filter((line) => !promised.includes(line)),
    "to promise these for good, add them to exports.txt",
  ).toEqual([]);
});
