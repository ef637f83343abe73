// Package setup wires other agents to `dshfs hook`, in their own configuration.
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
			if remove {
				plugin.Content = ""
			} else {
				plan.Next = append(plan.Next, plugin.Next)
			}
			if err := plan.edit(files, plugin.Path, func(string) (string, error) { return plugin.Content, nil }); err != nil {
				return Plan{}, err
			}
			continue
		}
		a, known := find(name)
		if !known {
			return Plan{}, fmt.Errorf("%q is none of %s", name, strings.Join(Agents(), ", "))
		}
		dir, err := filepath.Abs(a.dir(home))
		if err != nil {
			return Plan{}, err
		}
		planned := len(plan.Changes)
		err = plan.edit(files, filepath.Join(dir, a.wiringFile), func(old string) (string, error) {
			return a.wiring.set(old, dshfs, a.programs[0], remove)
		})
		if len(plan.Changes) > planned && !remove {
			plan.Next = append(plan.Next, a.next)
		}
		if err == nil && a.instructionsFile != "" {
			err = plan.edit(files, filepath.Join(dir, a.instructionsFile), func(old string) (string, error) {
				return setInstruction(old, remove)
			})
		}
		if err != nil {
			return Plan{}, err
		}
	}
	return plan, nil
}

// edit plans one file's change, once: people link CLAUDE.md and AGENTS.md to one file.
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
