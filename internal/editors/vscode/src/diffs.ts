import { basename } from "node:path";
import * as vscode from "vscode";

/** Shows a text that is no file, such as refused content, beside a file in the editor's own diff view. */
export class Diffs implements vscode.TextDocumentContentProvider {
  static readonly scheme = "dshfs";
  private readonly texts = new Map<string, string>();
  private count = 0;

  provideTextDocumentContent(uri: vscode.Uri): string | undefined {
    return this.texts.get(uri.query);
  }

  forget(uri: vscode.Uri): void {
    if (uri.scheme === Diffs.scheme) {
      this.texts.delete(uri.query);
    }
  }

  /** The file is on the right, where it can be edited, and where the arrows bring changes from the left. */
  async show(text: string, whose: string, file: vscode.Uri): Promise<void> {
    const query = String(this.count++);
    this.texts.set(query, text);
    const left = vscode.Uri.from({ scheme: Diffs.scheme, path: file.path, query });
    await vscode.commands.executeCommand("vscode.diff", left, file, `${basename(file.path)}: ${whose} ↔ yours`);
  }
}
