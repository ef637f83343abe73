// Builds dist, which Go embeds. It is committed, so that `go install` needs no Node.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "dist";
const { metafile } = await build({
  entryPoints: ["src/extension.ts"],
  bundle: true,
  minify: true,
  metafile: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
  legalComments: "none",
  outdir,
});
const bundled = new Set(Object.keys(metafile.inputs).flatMap((file) => file.match(/^.*node_modules\/[^/]+/) ?? []));
const licences = [...bundled].sort().map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split("/").at(-1)}\n\n${readFileSync(`${folder}/${file}`, "utf8").replaceAll("\r", "")}`;
});
writeFileSync(`${outdir}/licenses.txt`, licences.join("\n\n"));
