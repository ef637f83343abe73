//go:build realagents

package realagents

import (
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// program is how one agent is started, and how its model asks for each step.
type program struct {
	// actor is its command, and its name for dshfs.
	actor string
	// configure points it at the model, answers the questions of its first start, and returns its variables.
	configure func(w *mounttest.Workspace, url string) []string
	// These are its arguments before the prompt. resume goes on with the last session.
	headless, interactive, resume string

	read  func(file string) call
	edit  func(file, old, replacement string) call
	write func(file, content string) call
	shell func(command string) call
	// delegate runs a subagent. It is nil if there are none, or hooks do not name them.
	delegate func(prompt string) call
}

func reader(tool, path string) func(string) call {
	return func(file string) call { return call{tool: tool, input: object{path: file}} }
}

func editor(tool, path, oldKey, newKey string) func(string, string, string) call {
	return func(file, old, replacement string) call {
		return call{tool: tool, input: object{path: file, oldKey: old, newKey: replacement}}
	}
}

func writer(tool, path string) func(string, string) call {
	return func(file, content string) call {
		return call{tool: tool, input: object{path: file, "content": content}}
	}
}

func shell(tool string) func(string) call {
	return func(command string) call {
		return call{tool: tool, input: object{"command": command, "description": "run"}}
	}
}

func codexShell(command string) call {
	return call{tool: "exec_command", input: object{"cmd": command, "login": false}}
}

func codexPatch(body string) call {
	return codexShell("apply_patch <<'END'\n*** Begin Patch\n" + body + "*** End Patch\nEND")
}

func prefixed(prefix, text string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+prefix) + "\n"
}

func configureOpencode(w *mounttest.Workspace, url string) []string {
	w.Write("../home/.config/opencode/opencode.json", fmt.Sprintf(`{"model": "anthropic/scripted", "autoupdate": false,
"share": "disabled",
"provider": {"anthropic": {"options": {"baseURL": "%s/v1", "apiKey": "dummy"}, "models": {"scripted": {}}}}}`, url))
	return []string{
		"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"npm_config_offline=true", "PWD=" + w.Dir,
	}
}

const claudeAllows = "--allowedTools Bash Agent --permission-mode acceptEdits"

// programs has each agent under the name of its folder in .ci/real-agents.
var programs = map[string]program{
	"claude": {
		actor: "claude",
		configure: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true,
"customApiKeyResponses": {"approved": ["dummy"]},
"projects": {%q: {"hasTrustDialogAccepted": true}}}`, w.Dir))
			return []string{
				"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=dummy",
				"DISABLE_TELEMETRY=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			}
		},
		headless: claudeAllows + " -p", interactive: claudeAllows, resume: claudeAllows + " --continue -p",
		read: reader("Read", "file_path"), edit: editor("Edit", "file_path", "old_string", "new_string"),
		write: writer("Write", "file_path"), shell: shell("Bash"),
		delegate: func(prompt string) call {
			return call{tool: "Agent", input: object{
				"description": prompt, "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false,
			}}
		},
	},
	"codex": {
		actor: "codex",
		configure: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
[projects.%q]
trust_level = "trusted"
`, url, w.Dir))
			return []string{"OPENAI_API_KEY=dummy"}
		},
		// The flag stands in for the user's trust in the hooks, which a terminal asks for.
		headless: "exec --sandbox workspace-write --dangerously-bypass-hook-trust",
		resume:   "exec --sandbox workspace-write --dangerously-bypass-hook-trust resume --last",
		read:     func(file string) call { return codexShell("cat " + file) },
		edit: func(file, old, replacement string) call {
			return codexPatch("*** Update File: " + file + "\n@@\n" + prefixed("-", old) + prefixed("+", replacement))
		},
		write: func(file, content string) call {
			return codexPatch("*** Add File: " + file + "\n" + prefixed("+", content))
		},
		shell: codexShell,
		delegate: func(prompt string) call {
			return call{tool: "multi_agent_v1.spawn_agent", input: object{"message": prompt}}
		},
	},
	"copilot": {
		actor: "copilot",
		configure: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.copilot/config.json", fmt.Sprintf(`{"trustedFolders": [%q]}`, w.Dir))
			return []string{
				"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_MODEL=claude-sonnet-4.5",
				"COPILOT_PROVIDER_TYPE=anthropic", "COPILOT_PROVIDER_BASE_URL=" + url, "COPILOT_PROVIDER_API_KEY=dummy",
			}
		},
		headless: "--allow-all-tools -p", interactive: "--allow-all-tools -i", resume: "--allow-all-tools --continue -p",
		// It has no tool that writes a file that exists.
		read: reader("view", "path"), edit: editor("edit", "path", "old_str", "new_str"), shell: shell("bash"),
		delegate: func(prompt string) call {
			return call{tool: "task", input: object{
				"description": "help", "name": "helper", "prompt": prompt, "agent_type": "general-purpose", "mode": "sync",
			}}
		},
	},
	"gemini": {
		actor: "gemini",
		configure: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.gemini/settings.json", `{"privacy": {"usageStatisticsEnabled": false},
"telemetry": {"enabled": false}, "general": {"enableAutoUpdate": false},
"model": {"name": "gemini-2.5-pro"}, "security": {"auth": {"selectedType": "gemini-api-key"}}}`)
			return []string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_CLI_TRUST_WORKSPACE=true"}
		},
		headless: "--yolo -p", interactive: "--yolo -i", resume: "--yolo --resume latest -p",
		read: reader("read_file", "file_path"), write: writer("write_file", "file_path"), shell: shell("run_shell_command"),
		edit: func(file, old, replacement string) call {
			return call{tool: "replace", input: object{
				"file_path": file, "old_string": old, "new_string": replacement, "instruction": "edit",
			}}
		},
	},
	"opencode1": {
		actor: "opencode", configure: configureOpencode,
		headless: "run", interactive: "--prompt", resume: "run --continue",
		read: reader("read", "filePath"), edit: editor("edit", "filePath", "oldString", "newString"),
		write: writer("write", "filePath"), shell: shell("bash"),
		delegate: func(prompt string) call {
			return call{tool: "task", input: object{"description": "help", "prompt": prompt, "subagent_type": "general"}}
		},
	},
	"opencode2": {
		actor: "opencode", configure: configureOpencode,
		headless: "run", interactive: "--prompt", resume: "run --continue",
		read: reader("read", "path"), edit: editor("edit", "path", "oldString", "newString"),
		write: writer("write", "path"), shell: shell("shell"),
		delegate: func(prompt string) call {
			return call{tool: "subagent", input: object{"description": "help", "prompt": prompt, "agent": "general"}}
		},
	},
	"pi": {
		actor: "pi",
		configure: func(w *mounttest.Workspace, url string) []string {
			w.Write("../home/.pi/agent/models.json", fmt.Sprintf(`{"providers": {"scripted":
{"baseUrl": %q, "api": "anthropic-messages", "apiKey": "dummy", "models": [{"id": "scripted"}]}}}`, url))
			return []string{"PI_OFFLINE=1", "PI_TELEMETRY=0"}
		},
		headless: "--model scripted/scripted -p", interactive: "--model scripted/scripted",
		resume: "--model scripted/scripted --continue -p",
		read:   reader("read", "path"), write: writer("write", "path"), shell: shell("bash"),
		edit: func(file, old, replacement string) call {
			return call{tool: "edit", input: object{"path": file, "edits": []object{{"oldText": old, "newText": replacement}}}}
		},
	},
}
