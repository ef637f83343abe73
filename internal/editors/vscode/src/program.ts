import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { parse } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

/** The dshfs program. An editor that is started from a desktop often has another PATH than a terminal. */
export class Program {
  readonly path: string;

  constructor(context: vscode.ExtensionContext) {
    const installedBy = readFileSync(context.asAbsolutePath("program.txt"), "utf8");
    this.path = vscode.workspace.getConfiguration("dshfs").get<string>("path") || installedBy;
  }

  /** Runs a command, and shows what it says. Its working directory is outside the workspace, which may be about to be mounted. */
  async run(...args: string[]): Promise<void> {
    try {
      const { stdout } = await promisify(execFile)(this.path, args, { cwd: parse(process.cwd()).root });
      void vscode.window.showInformationMessage(sanitize(stdout));
    } catch (error) {
      void vscode.window.showErrorMessage(sanitize((error as { stderr?: string }).stderr || String(error)));
    }
  }
}

/** Keeps others' text from being drawn as a link or an icon. */
export function sanitize(text: string): string {
  return text.replaceAll("](", "] (").replaceAll("$(", "$ (");
}
