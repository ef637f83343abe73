package setup

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// agent says where one program keeps its configuration, and what goes there.
type agent struct {
	// programs are its commands. The first is its name in the program table, and for `dshfs hook`.
	programs []string
	// dir is the folder, given the home folder.
	dir func(home string) string
	// wiringFile is where wiring puts the hooks, or the plugin.
	wiringFile string
	wiring     wiring
	// instructionsFile holds the user's instructions for all projects. It is empty if the agent has no such file.
	instructionsFile string
	// next is what the user has to do after setup.
	next string
}

// wiring is a way to have an agent run `dshfs hook`.
type wiring interface {
	// set returns the file's content with hooks that run the program dshfs, in place of any that setup wrote before.
	// With remove, it returns the content without them.
	set(content, dshfs, agent string, remove bool) (string, error)
	// program returns the dshfs that the file runs, if any.
	program(content string) string
}

// under returns an agent.dir that is the environment variable if that is set, and otherwise name in the home folder.
func under(name, variable string) func(string) string {
	return func(home string) string { return cmp.Or(os.Getenv(variable), filepath.Join(home, name)) }
}

var agents = map[string]agent{
	"claude": {
		programs: []string{"claude"}, dir: under(".claude", "CLAUDE_CONFIG_DIR"),
		wiringFile: "settings.json", wiring: hooks{events: strings.Fields(
			"SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PostToolBatch Stop " +
				"SubagentStart SubagentStop SessionEnd")},
		instructionsFile: "CLAUDE.md", next: "Restart Claude Code.",
	},
	"codex": {
		programs: []string{"codex"}, dir: under(".codex", "CODEX_HOME"),
		// Codex has no event for a failed patch, so the model is told why at its next call, or when the turn ends.
		wiringFile: "hooks.json", wiring: hooks{events: strings.Fields(
			"SessionStart UserPromptSubmit PreToolUse PostToolUse Stop SubagentStart SubagentStop SessionEnd")},
		instructionsFile: "AGENTS.md",
		next:             "Restart Codex, and trust the new hooks with /hooks: it skips them until then.",
	},
	"copilot": {
		programs: []string{"copilot"}, dir: under(".copilot", "COPILOT_HOME"),
		wiringFile: "hooks/dshfs.json", wiring: hooks{
			flat: true, namesEvent: true, failsClosed: true,
			events: strings.Fields("sessionStart userPromptSubmitted preToolUse postToolUse postToolUseFailure " +
				"agentStop subagentStop sessionEnd"),
		},
		instructionsFile: "copilot-instructions.md", next: "Restart Copilot CLI.",
	},
	"cursor": {
		programs: []string{"cursor-agent", "cursor"}, dir: under(".cursor", ""),
		wiringFile: "hooks.json", wiring: hooks{flat: true, events: strings.Fields(
			"sessionStart beforeSubmitPrompt preToolUse postToolUse postToolUseFailure stop sessionEnd")},
		next: "Restart Cursor.",
	},
	"gemini": {
		programs:   []string{"gemini"},
		dir:        func(home string) string { return filepath.Join(under("", "GEMINI_CLI_HOME")(home), ".gemini") },
		wiringFile: "settings.json", wiring: hooks{failsClosed: true, events: strings.Fields(
			"SessionStart BeforeAgent BeforeTool AfterTool AfterAgent SessionEnd")},
		instructionsFile: "GEMINI.md", next: "Restart Gemini CLI.",
	},
	"opencode": {
		programs: []string{"opencode", "opencode2"},
		dir: func(home string) string {
			return filepath.Join(under(".config", "XDG_CONFIG_HOME")(home), "opencode")
		},
		wiringFile: "plugins/dshfs.ts", wiring: plugin(opencodePlugin),
		instructionsFile: "AGENTS.md", next: "Restart opencode; for version 2, run `opencode service restart`.",
	},
	"pi": {
		programs: []string{"pi"}, dir: under(".pi/agent", "PI_CODING_AGENT_DIR"),
		wiringFile: "extensions/dshfs.ts", wiring: plugin(piPlugin),
		instructionsFile: "AGENTS.md", next: "Restart pi.",
	},
}

// Agents lists the agents that can be set up.
func Agents() []string { return slices.Sorted(maps.Keys(agents)) }
