// Package setup is `dshfs setup`: it edits other agents' configuration so that they run `dshfs hook`, and installs the
// plugins of editors.
//
// Start with Prepare, which plans the changes, and Plan.Apply. agents.go lists the agents. An agent is connected by a
// JSON file of hooks (hooks.go) or by a plugin (plugin.go), and gets a paragraph of instructions (instruction.go).
package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/editors"
	"github.com/dshfs/dshfs/internal/plain"
)

// Change is the new content of one file. An empty one removes the file.
type Change struct {
	Path, Before, After string
	// key is the same for all names of the file.
	key  string
	mark guard.Mark
}

// Plan is what has to change.
type Plan struct {
	Changes []Change
	// Next is what the user has to do afterwards.
	Next []string
}

// Prepare plans adding, or removing, the wiring of agents to the program dshfs.
func Prepare(names []string, dshfs string, remove bool) (plan Plan, err error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return plan, err
	}
	files, err := text.Open("/", "")
	if err != nil {
		return plan, err
	}
	defer files.Close()
	for _, name := range names {
		if plugin, isEditor := editors.PluginFor(name, dshfs, home); isEditor {
			err = plan.addEditor(files, plugin, remove)
		} else {
			err = plan.addAgent(files, name, home, dshfs, remove)
		}
		if err != nil {
			return Plan{}, err
		}
	}
	return plan, nil
}

func (p *Plan) addEditor(files *text.Service, plugin editors.Plugin, remove bool) error {
	if remove {
		plugin.Content = ""
	} else {
		p.Next = append(p.Next, plugin.Next)
	}
	return p.edit(files, plugin.Path, func(string) (string, error) { return plugin.Content, nil })
}

func (p *Plan) addAgent(files *text.Service, name, home, dshfs string, remove bool) error {
	a, known := find(name)
	if !known {
		return fmt.Errorf("%q is none of %s", name, strings.Join(Agents(), ", "))
	}
	dir, err := filepath.Abs(a.dir(home))
	if err != nil {
		return err
	}
	planned := len(p.Changes)
	err = p.edit(files, filepath.Join(dir, a.wiringFile), func(old string) (string, error) {
		return a.wiring.set(old, dshfs, a.programs[0], remove)
	})
	if err != nil {
		return err
	}
	if len(p.Changes) > planned && !remove {
		p.Next = append(p.Next, a.next)
	}
	if a.instructionsFile == "" {
		return nil
	}
	return p.edit(files, filepath.Join(dir, a.instructionsFile), func(old string) (string, error) {
		return setInstruction(old, remove)
	})
}

// edit plans the change that set makes to a file. A file that is already in the plan under another name is skipped,
// since people link CLAUDE.md and AGENTS.md to one file.
func (p *Plan) edit(files *text.Service, path string, set func(string) (string, error)) error {
	target, err := identity.Resolve("/", path)
	if err != nil || slices.ContainsFunc(p.Changes, func(c Change) bool { return c.key == target.Key }) {
		return err
	}
	old, mark, err := files.ReadBytes(context.Background(), path, text.MaxText)
	if err != nil && !errors.Is(err, guard.NotFound) {
		return err
	}
	change := Change{Path: path, Before: string(old), key: target.Key, mark: mark}
	body, hadBOM := plain.CutBOM(change.Before)
	if change.After, err = set(body); err != nil {
		return fmt.Errorf("%s: %w: correct it first; nothing was changed", path, err)
	}
	change.After = plain.RestoreBOM(change.After, hadBOM)
	if change.After != change.Before {
		p.Changes = append(p.Changes, change)
	}
	return nil
}

// Apply writes each file, unless the agent has changed it meanwhile.
func (p Plan) Apply(ctx context.Context) error {
	files, err := text.Open("/", "")
	if err != nil {
		return err
	}
	defer files.Close()
	for _, change := range p.Changes {
		info, _ := os.Lstat(change.Path)
		if change.After == "" && info != nil && info.Mode().IsRegular() {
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
