// Starts `dshfs lsp`, which has all the logic, and draws what it reports.
import { join } from "node:path";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient, RevealOutputChannelOn } from "vscode-languageclient/node";
import { Diffs } from "./diffs";
import { Program, sanitize } from "./program";
import * as protocol from "./protocol";
import { Status } from "./status";

let client: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const program = new Program(context);
  const diffs = new Diffs();
  const guard = (root: string) => program.run(process.platform === "linux" ? "mount" : "init", root);
  const status = new Status({
    guard,
    async openConflict(root, { id, path, actor }) {
      const text = await server.sendRequest(protocol.refusedText, { root, id });
      await diffs.show(text, `refused content of ${actor}`, vscode.Uri.file(join(root, path)));
      const merge = "Merge it in";
      if ((await vscode.window.showInformationMessage(`Its change is not in ${sanitize(path)} yet.`, merge)) === merge) {
        await program.run("resolve", join(root, path));
      }
    },
  });

  const server = new LanguageClient(
    "dshfs",
    { command: program.path, args: ["lsp"] },
    {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: { reloads: true, compares: true, status: true },
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed() {
          status.update([]);
          return { action: CloseAction.DoNotRestart, message: "dshfs has stopped. The editor works as it does without it." };
        },
      },
    },
  );
  client = server;
  const unguarded = () => status.workspaces.filter(({ mode }) => mode === "unguarded").map(({ root }) => root);
  context.subscriptions.push(
    status,
    vscode.window.registerFileDecorationProvider(status),
    vscode.workspace.registerTextDocumentContentProvider(Diffs.scheme, diffs),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => diffs.forget(uri)),
    vscode.commands.registerCommand("dshfs.show", () => status.show()),
    vscode.commands.registerCommand("dshfs.mount", () => Promise.all(unguarded().map(guard))),
    server.onNotification(protocol.compare, ({ uri, theirs, title }) => diffs.show(theirs, title, vscode.Uri.parse(uri))),
    server.onNotification(protocol.status, ({ workspaces }) => {
      status.update(workspaces);
      for (const root of unguarded()) {
        void offerOnce(context, root, guard);
      }
    }),
  );
  await server.start().catch(() => undefined); // the client has told the person why
}

async function offerOnce(context: vscode.ExtensionContext, root: string, guard: (root: string) => Promise<void>): Promise<void> {
  const key = `offered ${root}`;
  if (context.globalState.get(key) || !vscode.workspace.getConfiguration("dshfs").get("offerToMount")) {
    return;
  }
  void context.globalState.update(key, true);
  const message = `${sanitize(root)} is not guarded, so you and your agents can overwrite each other.`;
  if (await vscode.window.showInformationMessage(message, "Guard it")) {
    await guard(root);
  }
}

export function deactivate(): Promise<void> | undefined {
  return client?.isRunning() ? client.stop() : undefined;
}
