import { join } from "node:path";
import * as vscode from "vscode";
import { sanitize } from "./program";
import type { Agent, Conflict, Workspace } from "./protocol";

export interface Actions {
  guard(root: string): Promise<void>;
  openConflict(root: string, conflict: Conflict): Promise<void>;
}

interface Row extends vscode.QuickPickItem {
  open(): Thenable<unknown> | undefined;
}

const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`;

const describe = (agent: Agent) => (agent.title ? `${agent.actor}: ${agent.title}` : agent.actor);

/** Shows who is working where, and what is waiting: in the status bar, in a list, and as marks on files. */
export class Status implements vscode.FileDecorationProvider, vscode.Disposable {
  workspaces: Workspace[] = [];
  private readonly item = vscode.window.createStatusBarItem("dshfs", vscode.StatusBarAlignment.Left);
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeFileDecorations = this.changed.event;

  constructor(private readonly actions: Actions) {
    this.item.name = "dshfs";
    this.item.command = "dshfs.show";
  }

  update(workspaces: Workspace[]): void {
    this.workspaces = workspaces;
    const agents = workspaces.flatMap((w) => w.agents);
    const waiting = workspaces.flatMap((w) => w.conflicts).length;
    const guarded = workspaces.some((w) => w.mode !== "unguarded");
    const parts = [guarded ? count(agents.length, "agent") : "not guarded", ...(waiting ? [count(waiting, "conflict")] : [])];
    this.item.text = `${guarded ? "$(shield)" : "$(unlock)"} dshfs: ${parts.join(", ")}`;
    this.item.tooltip = agents.map(describe).join("\n");
    this.item.backgroundColor = waiting ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    if (workspaces.length > 0) {
      this.item.show();
    } else {
      this.item.hide();
    }
    this.changed.fire(undefined);
  }

  provideFileDecoration(uri: vscode.Uri): vscode.FileDecoration | undefined {
    for (const { root, agents, conflicts } of this.workspaces) {
      const isThis = (path: string) => vscode.Uri.file(join(root, path)).fsPath === uri.fsPath;
      if (conflicts.some((conflict) => isThis(conflict.path))) {
        return new vscode.FileDecoration("!", "Refused content is waiting", new vscode.ThemeColor("list.warningForeground"));
      }
      const here = agents.filter((agent) => agent.files.some(isThis));
      if (here.length > 0) {
        return new vscode.FileDecoration("◆", here.map(describe).join(", "));
      }
    }
    return undefined;
  }

  async show(): Promise<void> {
    const rows = this.workspaces.flatMap((workspace) => this.rowsOf(workspace));
    const placeHolder = rows.length > 0 ? "Agents and conflicts" : "No agent is at work, and nothing is waiting";
    await (await vscode.window.showQuickPick(rows, { placeHolder }))?.open();
  }

  private rowsOf({ root, mode, agents, conflicts }: Workspace): Row[] {
    if (mode === "unguarded") {
      return [{ label: `$(shield) Guard ${sanitize(root)}`, open: () => this.actions.guard(root) }];
    }
    return [
      ...conflicts.map((conflict) => ({
        label: `$(warning) ${sanitize(conflict.path)}`,
        description: `refused content of ${conflict.actor}`,
        open: () => this.actions.openConflict(root, conflict),
      })),
      ...agents.map(({ actor, title, files }) => ({
        label: `$(hubot) ${actor}`,
        description: sanitize(title),
        detail: sanitize(files.join(", ")),
        open: () => (files[0] ? vscode.window.showTextDocument(vscode.Uri.file(join(root, files[0]))) : undefined),
      })),
    ];
  }

  dispose(): void {
    this.item.dispose();
    this.changed.dispose();
  }
}
