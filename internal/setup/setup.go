// Package setup wires other agents to `dshfs hook`, in their own configuration.
package setup

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
)

//go:embed opencode/dshfs.ts
var opencodePlugin string

// agent says where one program keeps its configuration.
type agent struct {
	// dir is the folder, given the home folder.
	dir func(home string) string
	// hooksFile gets a command hook for each of the events; pluginFile gets the plugin.
	hooksFile, pluginFile string
	events                []string
	instructionsFile      string
	next                  string
}

var agents = map[string]agent{
	"claude": {
		dir: func(home string) string {
			return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
		},
		hooksFile: "settings.json", events: []string{"PostToolUse", "PostToolUseFailure", "Stop"},
		instructionsFile: "CLAUDE.md", next: "Restart Claude Code.",
	},
	"codex": {
		dir: func(home string) string { return cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")) },
		// Codex has no event for a failed patch, so that is told at the next call or at the stop.
		hooksFile: "hooks.json", events: []string{"PostToolUse", "Stop"},
		instructionsFile: "AGENTS.md", next: "Restart Codex, and trust the new hooks with /hooks: it skips them until then.",
	},
	"opencode": {
		dir: func(home string) string {
			return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode")
		},
		pluginFile: "plugins/dshfs.ts", instructionsFile: "AGENTS.md", next: "Restart opencode.",
	},
}

// Agents lists the agents that can be set up.
func Agents() []string { return slices.Sorted(maps.Keys(agents)) }

// Change is the new content of one file. An empty one removes the file.
type Change struct {
	Path, Before, After string
	mark                guard.Mark
}

// Plan is what has to change.
type Plan struct {
	Changes []Change
	// Next is what the user has to do afterwards.
	Next string
}

// Prepare plans adding, or removing, the wiring of an agent to the program dshfs.
func Prepare(name, dshfs string, remove bool) (plan Plan, err error) {
	a := agents[name]
	home, err := os.UserHomeDir()
	if err != nil {
		return plan, err
	}
	files, err := text.Open(a.dir(home), "")
	if err != nil {
		return plan, err
	}
	defer files.Close()
	for _, edit := range []struct {
		file   string
		change func(string) (string, error)
	}{
		{a.hooksFile, func(old string) (string, error) { return setHooks(old, a.events, shellWord(dshfs)+" hook", remove) }},
		{a.pluginFile, func(string) (string, error) { return plugin(dshfs, remove), nil }},
		{a.instructionsFile, func(old string) (string, error) { return setInstruction(old, remove) }},
	} {
		if edit.file == "" {
			continue
		}
		change := Change{Path: filepath.Join(a.dir(home), edit.file)}
		old, mark, err := files.ReadBytes(context.Background(), change.Path, text.MaxText)
		if err != nil && !errors.Is(err, guard.NotFound) {
			return plan, err
		}
		body, hadBOM := strings.CutPrefix(string(old), "\ufeff")
		if change.After, err = edit.change(body); err != nil {
			return plan, fmt.Errorf("%s: %w: correct it first; nothing was changed", change.Path, err)
		}
		if hadBOM {
			change.After = "\ufeff" + change.After
		}
		if change.Before, change.mark = string(old), mark; change.After != change.Before {
			plan.Changes = append(plan.Changes, change)
		}
	}
	if !remove {
		plan.Next = a.next
	}
	return plan, nil
}

// Apply writes each file, unless the agent has changed it meanwhile.
func (p Plan) Apply(ctx context.Context) error {
	files, err := text.Open("/", "")
	if err != nil {
		return err
	}
	defer files.Close()
	for _, change := range p.Changes {
		if info, _ := os.Lstat(change.Path); change.After == "" && info != nil && info.Mode().IsRegular() {
			err = os.Remove(change.Path)
		} else {
			_, err = files.Write(ctx, change.Path, change.After, guard.ReplaceIfUnchanged(change.mark))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func shellWord(word string) string {
	if word == "dshfs" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func plugin(dshfs string, remove bool) string {
	if remove {
		return ""
	}
	quoted, _ := json.Marshal(dshfs)
	return strings.Replace(opencodePlugin, `command = "dshfs"`, "command = "+string(quoted), 1)
}
