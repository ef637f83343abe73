// Package mend brings content back: it restores, undoes and resolves. Package
// report makes the plans, and each write states the version that its plan saw.
package mend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/workspace"
)

// Mender changes one workspace on a person's behalf.
type Mender struct {
	*workspace.Workspace
	// Name formats a path of the workspace for that person.
	Name func(path string) string
	// Say tells them one thing that was done.
	Say func(line string)
}

// Restore gives a file one of its earlier contents.
func (m Mender) Restore(ctx context.Context, ref report.Reference) error {
	content, err := workspace.Content.Do(m.Workspace, ref)
	if err != nil {
		return err
	}
	return m.bringBack(ctx, content)
}

// RestoreBefore makes a file what it was before one change.
func (m Mender) RestoreBefore(ctx context.Context, change report.ChangeRef) error {
	content, err := workspace.Before.Do(m.Workspace, change)
	if err != nil {
		return err
	}
	return m.bringBack(ctx, content)
}

// RestoreLoss brings back what one command destroyed, and goes on past a file that fails.
func (m Mender) RestoreLoss(ctx context.Context, loss *report.Loss) error {
	var made []report.LostFolder
	for _, folder := range loss.Folders {
		if dir := filepath.Join(m.Root, folder.Path); !behindLink(dir) && os.MkdirAll(filepath.Dir(dir), 0o777) == nil && os.Mkdir(dir, 0o700) == nil {
			made = append(made, folder)
		}
	}
	var repairs []repair
	for _, file := range loss.Files {
		repairs = append(repairs, m.repairOf(file))
	}
	failures := m.putAll(ctx, repairs)
	// Modes come last and innermost first, because one may forbid writing.
	for _, folder := range slices.Backward(made) {
		if err := os.Chmod(filepath.Join(m.Root, folder.Path), folder.Mode); err != nil {
			return err
		}
	}
	if failures != nil {
		files := "files"
		if len(failures) == 1 {
			files = "file"
		}
		// As text: one file's refusal does not make the whole a refusal.
		return fmt.Errorf("%d %s of %d not restored:\n%s", len(failures), files, len(loss.Files), errors.Join(failures...).Error())
	}
	if len(loss.Files)+len(made) == 0 {
		m.Say(fmt.Sprintf("Nothing to restore: all that %s destroyed is back.", loss.By))
	}
	return nil
}

func (m Mender) repairOf(file report.LostFile) repair {
	created := file.ID == 0
	return repair{removes: created, done: m.broughtBack(file.Path, !created), content: func() (c report.Content, err error) {
		if file.ChangedSince {
			return c, fmt.Errorf("%s has changed since, and is left alone: `dshfs log` on it shows its versions", m.Name(file.Path))
		} else if !created {
			c, err = workspace.Before.Do(m.Workspace, file.ChangeRef)
		}
		c.Path, c.Current = file.Path, file.Current
		return c, err
	}}
}

func (m Mender) bringBack(ctx context.Context, c report.Content) error {
	err := m.put(ctx, c)
	if err == nil {
		m.Say(m.broughtBack(c.Path, c.Text.Exists))
	}
	return err
}

func (m Mender) broughtBack(path string, exists bool) string {
	if exists {
		return "Restored " + m.Name(path)
	}
	return "Removed " + m.Name(path)
}
