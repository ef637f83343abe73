// What `dshfs lsp` adds to the language server protocol. docs/editors.md describes it.
import { NotificationType, RequestType } from "vscode-languageclient/node";

export interface Agent {
  actor: string;
  title: string;
  files: string[];
}

export interface Conflict {
  id: string;
  path: string;
  actor: string;
}

export interface Workspace {
  root: string;
  mode: "mounted" | "hooks" | "unguarded";
  agents: Agent[];
  conflicts: Conflict[];
}

export const status = new NotificationType<{ workspaces: Workspace[] }>("dshfs/status");
export const compare = new NotificationType<{ uri: string; theirs: string; title: string }>("dshfs/compare");
export const refusedText = new RequestType<{ root: string; id: string }, string, void>("dshfs/conflict");
