// Package mend brings content back: it restores, undoes and resolves. Package
// report makes the plans, and each write states the version that its plan saw.
package mend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dshfs/dshfs/guard"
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
		if dir := filepath.Join(m.Root, folder.Path); os.MkdirAll(filepath.Dir(dir), 0o777) == nil && os.Mkdir(dir, 0o700) == nil {
			made = append(made, folder)
		}
	}
	var failures []error
	for _, file := range loss.Files {
		if err := m.restoreLost(ctx, file); err != nil {
			failures = append(failures, err)
		}
	}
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

func (m Mender) restoreLost(ctx context.Context, file report.LostFile) error {
	switch {
	case file.ChangedSince:
		return fmt.Errorf("%s has changed since, and is left alone: `dshfs log` on it shows its versions", m.Name(file.Path))
	case file.Number == report.NoNumber:
		return m.bringBack(ctx, report.Content{Path: file.Path, Current: file.Current})
	}
	return m.Restore(ctx, file.Reference)
}

func (m Mender) bringBack(ctx context.Context, c report.Content) error {
	if err := m.put(ctx, c); err != nil {
		return err
	}
	if c.Text.Exists {
		m.Say("Restored " + m.Name(c.Path))
	} else {
		m.Say("Removed " + m.Name(c.Path))
	}
	return nil
}

// put makes a file have this content, or removes it, unless it has changed since the plan was made.
func (m Mender) put(ctx context.Context, c report.Content) error {
	write := workspace.Write{Path: c.Path, Content: []byte(c.Text.Content), Mode: c.Mode, Intent: guard.ReplaceIfUnchanged(c.Current)}
	link := c.Text.Exists && c.Mode&fs.ModeSymlink != 0
	if c.Current.Exists() && (!c.Text.Exists || link || c.Current.Mode&fs.ModeSymlink != 0) {
		if _, err := m.Apply(ctx, workspace.Write{Path: c.Path, Delete: true, Intent: write.Intent}); err != nil {
			return err
		}
		write.Intent = guard.CreateIfAbsent()
	}
	name := filepath.Join(m.Root, c.Path)
	switch {
	case link:
		return errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.Symlink(c.Text.Content, name))
	case c.Text.Exists:
		_, err := m.Apply(ctx, write)
		return err
	}
	return nil
}
